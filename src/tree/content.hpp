#pragma once

#include <sys/stat.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tree/folder.hpp"

namespace berth::tree {

// Cuts content into chunks as it comes, in pieces of any size.
class ContentBuilder {
 public:
  // Names a chunk, and keeps or sends it if it should.
  using TakeChunk = std::function<Result<Digest>(std::string_view)>;

  struct Built {
    Content content;
    std::string list;  // The encoded extents, if the content is split.
  };

  explicit ContentBuilder(TakeChunk take_chunk) : take_chunk_(std::move(take_chunk)) {}

  Result<> add(std::string_view bytes);
  Result<> add_hole(std::uint64_t size);
  // Reads up to the size in `status`, passing over holes. The file may be changing.
  Result<> add_file(int file, const struct stat& status);
  // Leaves the builder ready for other content, as `reset` does.
  Result<Built> finish();
  void reset();

 private:
  Result<std::uint64_t> add_range(int file, std::uint64_t offset, std::uint64_t end);
  Result<> add_extent(const Extent& extent);
  Result<> cut(std::size_t while_at_least);

  TakeChunk take_chunk_;
  std::string uncut_;
  std::vector<Extent> extents_;
};

}  // namespace berth::tree
