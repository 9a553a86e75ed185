#pragma once

#include "tree/compare.hpp"

namespace berth::api::mcp {

// How two trees differ, in about `room` bytes: patches while they fit, and then names. It leaves
// out .git, and only counts what .gitignore files name, unless `only` is such a path. Blocks.
Result<std::string> describe_changes(const tree::Side& before, const tree::Side& after,
                                     const std::string& only, std::size_t room);

}  // namespace berth::api::mcp
