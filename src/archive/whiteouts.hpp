#pragma once

#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "archive/destination.hpp"

namespace berth::archive {

// Whether a clean path in a layer is an instruction and not a file: ".wh.NAME" deletes NAME, and
// ".wh..wh..opq" everything beside it.
bool is_whiteout(std::string_view path);

// Applies one layer's whiteouts. They delete only what lower layers made, and may come before or
// after the layer's own entries, so those are remembered and spared.
class Whiteouts {
 public:
  explicit Whiteouts(Destination& destination) : destination_(destination) {}

  void spare(const Place& place) { spared_.emplace(place.folder_inode, place.name); }
  Result<> apply(const std::string& whiteout);

 private:
  Result<> remove(const std::string& path);
  Result<> remove_content(const std::string& folder);

  Destination& destination_;
  std::set<std::pair<ino_t, std::string>> spared_;
};

}  // namespace berth::archive
