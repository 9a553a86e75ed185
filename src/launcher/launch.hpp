#pragma once

#include "launcher/host.hpp"

namespace berth::launcher {

struct GuestFds {
  int reply = -1;  // Closed when the guest is running; before that, told of any failure.
  int listener = -1;
  int secret = -1;
};

// Starts a machine: does the part that needs the launcher's privileges, and leaves the rest to the
// new process. Fails with `conflict` if the machine must be stopped first.
Result<> launch(const Host& host, const Request& request, const GuestFds& fds);

}  // namespace berth::launcher
