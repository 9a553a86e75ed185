#include "tree/content.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "tree/chunker.hpp"

namespace berth::tree {
namespace {

constexpr std::size_t max_extents = (max_object_size / sizeof(Extent)) - 1;

// Cutting moves what is left over, so it waits for several chunks' worth.
constexpr std::size_t buffer_size = 4 * max_chunk_size;

}  // namespace

Result<> ContentBuilder::add(std::string_view bytes) {
  uncut_ += bytes;
  return uncut_.size() >= buffer_size ? cut(max_chunk_size) : Result<>{};
}

Result<> ContentBuilder::add_hole(std::uint64_t size) {
  if (size == 0) return {};
  TRY(cut(1));
  if (extents_.empty() || !extents_.back().is_hole()) return add_extent({.size = size});
  extents_.back().size += size;
  return {};
}

Result<> ContentBuilder::add_file(int file, const struct stat& status) {
  const auto size = static_cast<std::uint64_t>(status.st_size);
  // Blocks of metadata or preallocation can hide a small hole, which is then stored as zeros.
  const bool may_have_holes = status.st_blocks * 512 < status.st_size;
  for (std::uint64_t offset = 0; offset < size;) {
    std::uint64_t end = size;
    if (may_have_holes) {
      const off_t found = ::lseek(file, static_cast<off_t>(offset), SEEK_DATA);
      const std::uint64_t data =
          found >= 0 ? std::min<std::uint64_t>(found, size) : (errno == ENXIO ? size : offset);
      TRY(add_hole(data - offset));
      offset = data;
      const off_t hole = ::lseek(file, static_cast<off_t>(offset), SEEK_HOLE);
      if (std::cmp_greater(hole, offset)) end = std::min<std::uint64_t>(hole, size);
    }
    offset = TRY(add_range(file, offset, end));
    if (offset < end) break;  // It has shrunk.
  }
  return {};
}

// Returns how far it got.
Result<std::uint64_t> ContentBuilder::add_range(int file, std::uint64_t offset, std::uint64_t end) {
  while (offset < end) {
    if (uncut_.size() >= buffer_size) TRY(cut(max_chunk_size));
    const std::size_t filled = uncut_.size();
    const std::size_t wanted = std::min<std::uint64_t>(end - offset, buffer_size - filled);
    resize_unfilled(uncut_, filled + wanted);
    const ssize_t count =
        TRY(check(::pread(file, &uncut_[filled], wanted, static_cast<off_t>(offset)), "read it"));
    uncut_.resize(filled + count);
    if (count == 0) break;
    offset += count;
  }
  return offset;
}

Result<> ContentBuilder::add_extent(const Extent& extent) {
  if (extents_.size() == max_extents) {
    return fail(Errc::too_large, "it has more than {} chunks and holes", max_extents);
  }
  extents_.push_back(extent);
  return {};
}

Result<> ContentBuilder::cut(std::size_t while_at_least) {
  std::string_view rest = uncut_;
  while (rest.size() >= while_at_least) {
    const auto chunk = rest.substr(0, first_chunk_size(rest));
    TRY(add_extent({TRY(take_chunk_(chunk)), chunk.size()}));
    rest.remove_prefix(chunk.size());
  }
  uncut_.erase(0, uncut_.size() - rest.size());
  return {};
}

Result<ContentBuilder::Built> ContentBuilder::finish() {
  TRY(cut(1));
  Built built;
  Content& content = built.content;
  for (const Extent& extent : extents_) {
    content.size += extent.size;
    if (!extent.is_hole()) content.data_size += extent.size;
  }
  content.is_split = extents_.size() > 1 || content.data_size < content.size;
  if (content.is_split) built.list = encode(extents_);
  content.digest =
      content.is_split || extents_.empty() ? digest_of(built.list) : extents_[0].digest;
  reset();
  return built;
}

void ContentBuilder::reset() {
  uncut_.clear();
  extents_.clear();
}

}  // namespace berth::tree
