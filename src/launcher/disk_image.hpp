#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/fd.hpp"

// An ext4 file system in a sparse file, made and repaired by e2fsprogs. A sandbox never sees the
// bytes of one, so the kernel mounts only what it and those programs wrote.
namespace berth::launcher {

struct Fill {
  std::uint64_t bytes = 0;
  std::uint64_t inodes = 0;
};

// The name of a program that is needed and not installed.
std::optional<std::string> missing_disk_program();

// Makes an empty file a durable image, with room for `fill` and a little more.
Result<> format_image(int image, Fill fill);

// The same in a new file. It has no name yet, so a crash leaves nothing of it.
Result<UniqueFd> make_image(int folder, Fill fill);

// Whether the kernel has noted an error in it, as when the host had no room for a write.
Result<bool> has_errors(int image);

// Only while it has no loop device.
Result<> repair_image(int image);

}  // namespace berth::launcher
