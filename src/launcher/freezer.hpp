#pragma once

#include <string>

#include "base/error.hpp"

// Stops a workload without its noticing. `control` is its cgroup's freezer.state or cgroup.freeze.
namespace berth::launcher {

// Returns once every process is still. If some will not be, thaws them all and fails.
Result<> freeze(const std::string& control);
// The same for a moment: if this process's parent dies, it thaws them and ends.
Result<> freeze_briefly(const std::string& control);
Result<> thaw(const std::string& control);
bool is_frozen(const std::string& control);

}  // namespace berth::launcher
