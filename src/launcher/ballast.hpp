#pragma once

#include "launcher/disk_image.hpp"

// A machine's disk is a little larger than its limit, and ballast at its top takes up the
// difference: unwritten blocks, which cost the host nothing, and empty files. `root` is that top.
namespace berth::launcher {

// Without the ballast's blocks.
Result<Fill> fill_of(int root);

// For each start. A full disk is left enough to start on, which is taken back when there is room.
Result<> set_limit(int root, std::uint64_t bytes);

}  // namespace berth::launcher
