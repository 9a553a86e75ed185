#pragma once

#include "tree/receive.hpp"

// Versions as tar streams, for clients that have no code of ours. Owners are not kept.
namespace berth::workspace {

// Takes an uncompressed tar in any dialect. Of two members with one path, the later counts.
Result<tree::Received> read_tar(const tree::Source& source, tree::Objects& objects,
                                const tree::Totals& quota);

// Writes the pax format, with exact times and holes.
Result<> write_tar(tree::Objects& objects, const tree::Tree& tree, const tree::Sink& sink);

}  // namespace berth::workspace
