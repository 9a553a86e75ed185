#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/units.hpp"

// Ways to read a stretch of a file: as it is, decompressed, or as a tar. The only libarchive here.
namespace berth::image {

struct Extent {
  int file = -1;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// For an archive itself, and again for all of its layers together.
inline constexpr std::uint64_t max_decompressed_size = 64 * gib;

using Sink = std::function<Result<>(std::string_view)>;

Result<> read_raw(Extent extent, const Sink& sink);

// With gzip, zstd, xz or bzip2, going by the content.
Result<bool> is_compressed(Extent extent);

// Passes on what is not compressed. Fails rather than give more than `limit` bytes.
Result<> read_decompressed(Extent extent, std::uint64_t limit, const Sink& sink);

struct Member {
  enum class Kind : std::uint8_t { file, symlink, hard_link, other };

  Kind kind = Kind::other;
  std::string name;
  std::string target;  // Of a link.
  Extent content;      // Of a file.
};

// Lists an uncompressed tar without reading its files, and fails unless it is complete.
Result<> for_each_member(Extent tar, const std::function<Result<>(Member)>& visit);

}  // namespace berth::image
