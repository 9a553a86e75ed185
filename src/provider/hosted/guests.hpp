#pragma once

#include "provider/hosted/vendor.hpp"

namespace berth::provider::hosted {

// Puts berth-guest into a vendor's machines, and reaches it there.
class Guests {
 public:
  explicit Guests(Vendor& vendor) : vendor_(vendor) {}

  // Tells one build of the guest from another.
  Async<Result<std::string>> version();

  // Ends any guest that is running, and its commands. A machine that `is_new` has its folders
  // emptied.
  Async<Result<>> start(Machine& machine, const MachineSpec& spec, bool is_new);

  // False if that is not certain.
  Async<bool> has_ended(Machine& machine);

  // The machine is kept awake for as long as the stream lasts.
  Async<Result<std::unique_ptr<ByteStream>>> connect(Machine& machine);

 private:
  Vendor& vendor_;
  std::string program_;
  std::string version_;
};

}  // namespace berth::provider::hosted
