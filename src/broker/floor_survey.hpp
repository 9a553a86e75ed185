#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "broker/floor_rules.hpp"
#include "broker/sandbox.hpp"

namespace berth::broker {

// Finds the running sandboxes that may be writing, and measures them, all at once. It must outlive
// its measurements, which may go on after it has been asked for the result.
class Surveyor {
 public:
  explicit Surveyor(Context& context) : context_(context) {}

  void begin(std::span<const Sandbox::Handle> sandboxes);
  // Says whether all had answered by the deadline.
  Async<bool> wait(Clock::time_point deadline);
  // Those that have not answered are among them, with the size that they last gave.
  [[nodiscard]] std::vector<Writer> writers() const;

 private:
  Async<> measure(Sandbox::Handle sandbox);

  Context& context_;
  std::map<std::string, Writer> writers_;
  std::set<std::string> under_way_;
  async::Event one_ended_;
};

}  // namespace berth::broker
