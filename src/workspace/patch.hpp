#pragma once

#include "tree/compare.hpp"
#include "tree/records.hpp"

namespace berth::workspace {

// Writes the differences between two trees as `git diff` would, so `git apply` takes them. Files
// that are binary or over 4 MiB are only named, and folders and FIFOs are left out.
Result<> write_patch(const tree::Side& before, const tree::Side& after, const tree::Sink& sink);

// The part of that for one path. Empty if a patch cannot show its change.
Result<std::string> patch_of(const tree::Side& before, const tree::Side& after,
                             const std::string& path, const tree::Pair& change);

}  // namespace berth::workspace
