#pragma once

#include "guest/helper.hpp"

namespace berth::guest {

// Forks the command's supervisor. As a subreaper it stays the ancestor of all that the command
// starts, however they detach, and it lives until the last of them has ended.
Result<Helper> start_supervisor(const Options& options, const wire::StartCommand& command);

}  // namespace berth::guest
