#pragma once

#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "init/protocol.hpp"

namespace berth::init {

// Waits for the kernel to hear of it from QEMU.
Result<UniqueFd> open_port(std::string_view name);

// init's end of the control port. Both calls wait for as long as berthd is away.
class ControlPort {
 public:
  static Result<ControlPort> open();

  Result<Order> next_order();
  Result<> send(const Answer& answer) const;

 private:
  explicit ControlPort(UniqueFd port) : port_(std::move(port)) {}

  UniqueFd port_;
  std::string received_;
};

}  // namespace berth::init
