#pragma once

#include "tree/folder.hpp"
#include "tree/objects.hpp"

namespace berth::tree {

// Checks that `tree` can be restored: it is well formed, within `quota`, not too deep, and all its
// objects are there. What it has in the same place as `known_whole` is not checked again. The work
// is bounded by the quota, whatever the tree claims.
Result<> audit(Objects& objects, const Tree& tree, const Tree& known_whole, const Totals& quota);

// The same for the folders alone, whatever the files hold.
Result<> audit_folders(Objects& objects, const Tree& tree, std::uint64_t max_entries);

Result<> check_quota(const Totals& totals, const Totals& quota);
Failure too_many_bytes(const Totals& quota);
Failure too_many_entries(const Totals& quota);

}  // namespace berth::tree
