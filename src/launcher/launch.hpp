#pragma once

#include <span>

#include "launcher/host.hpp"

namespace berth::launcher {

struct GuestFds {
  int reply = -1;  // Closed when the guest is running; before that, told of any failure.
  std::span<const UniqueFd> given;  // Its listening socket and its secret, or a program's.
};

// Starts a machine: does the part that needs the launcher's privileges, and leaves the rest to the
// new process. Fails with `conflict` if the machine must be stopped first.
Result<> launch(const Host& host, const Request& request, const GuestFds& fds);

}  // namespace berth::launcher
