#pragma once

#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"

namespace berth::archive {

inline constexpr std::size_t block_size = 256 * kib;

// Limits on an entry's path, the same in both directions so that what is packed can be unpacked.
inline constexpr std::size_t max_depth = 256;
inline constexpr std::size_t max_path_length = 4095;

enum class Kind : std::uint8_t { file, folder, symlink, hard_link, fifo, other };

// One header of a tar stream.
struct Entry {
  Kind kind = Kind::other;
  std::string path;
  std::string target;  // Of either kind of link.
  mode_t mode = 0;     // Without the file's type.
  std::int64_t uid = 0;
  std::int64_t gid = 0;
  timespec modified{};
  std::int64_t size = 0;
  // To write a sparse file: the offset and size of each stretch that is not a hole.
  std::vector<std::pair<std::int64_t, std::int64_t>> data_ranges;
};

Kind kind_of(mode_t mode);

// "/a//b/./" is "a/b", and "./" is ".". Refuses "..", and paths beyond the limits.
Result<std::string> clean_path(std::string_view path, std::size_t most_levels = max_depth,
                               std::size_t most_bytes = max_path_length);

// The clean path of `name` in the folder with this clean path.
std::string child_path(std::string_view folder, std::string_view name);

}  // namespace berth::archive
