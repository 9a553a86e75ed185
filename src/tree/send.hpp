#pragma once

#include "tree/folder.hpp"
#include "tree/objects.hpp"
#include "tree/records.hpp"

namespace berth::tree {

// Writes the records that turn a folder that holds `from` into one that holds `to`. Only the
// folders of `from` need be in `objects`.
Result<> send(Objects& objects, const Tree& from, const Tree& to, const Sink& sink);

}  // namespace berth::tree
