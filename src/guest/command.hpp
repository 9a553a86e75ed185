#pragma once

#include "guest/helper.hpp"

namespace berth::guest {

// The life of a supervisor, in a new helper. As a subreaper it stays the ancestor of all that its
// command starts, however they detach. If that leaves nothing running, or with no `first`, it waits
// on its control socket for another command, which comes with its three streams.
[[noreturn]] void supervise(const Options& options, const wire::StartCommand* first,
                            pid_t guest_pid);

}  // namespace berth::guest
