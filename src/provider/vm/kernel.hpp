#pragma once

#include <optional>
#include <string>

#include "async/async.hpp"
#include "base/fd.hpp"

namespace berth::provider::vm {

// The kernel that new VMs boot, in a folder that the script prepare-kernel has filled.
class Kernel {
 public:
  explicit Kernel(std::string folder) : folder_(std::move(folder)) {}

  [[nodiscard]] const std::string& folder() const { return folder_; }

  // Nothing until it has been prepared.
  [[nodiscard]] std::optional<std::string> release() const;

  // From `source`, unless that is empty. Replaces the last one in one step.
  Async<Result<>> prepare(const std::string& source) const;

  // An initramfs in memory, with berth-init, berth-guest and the first modules. Blocks.
  [[nodiscard]] Result<UniqueFd> make_initramfs() const;

 private:
  std::string folder_;
};

}  // namespace berth::provider::vm
