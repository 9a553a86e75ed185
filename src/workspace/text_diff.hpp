#pragma once

#include <string>
#include <string_view>

namespace berth::workspace {

// The hunks of a unified diff, with three lines of context. The work is bounded: where over a
// thousand lines differ, the diff is still right, but may be longer than it need be.
std::string unified_hunks(std::string_view before, std::string_view after);

}  // namespace berth::workspace
