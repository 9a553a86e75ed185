#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tree/folder.hpp"
#include "tree/objects.hpp"
#include "tree/records.hpp"

// Reading and writing the parts of a stored tree.
namespace berth::tree {

Result<Folder> read_folder(Objects& objects, const Digest& digest);
Result<Tree> write_folder(Objects& objects, const Folder& folder);

// Content that is not split has one extent, or none if it is empty.
Result<std::vector<Extent>> extents_of(Objects& objects, const Content& content);

// Holes come as zeros.
Result<> read_content(Objects& objects, const Content& content, const Sink& sink);
Result<Content> write_content(Objects& objects, const Source& source);

// Finds entries by path. Paths that are near each other cost little.
class Browser {
 public:
  Browser(Objects& objects, const Tree& root) : objects_(objects), root_(root) {}

  // "" is the root. Follows no symbolic link.
  Result<std::optional<Entry>> find(std::string_view path);

  // Whether the entry at `path` can be restored as a link to its `same_as`. One that cannot, after
  // a merge or from a bad guest, is restored as a copy.
  Result<bool> can_link(std::string_view path, const Entry& entry);

 private:
  Objects& objects_;
  Tree root_;
  std::vector<std::pair<Digest, Folder>> last_way_;
};

Failure failure_at(std::string_view path, const Error& error);

// Puts the path before an error's message.
template <typename T>
Result<T> at_path(std::string_view path, Result<T> result) {
  if (!result) return failure_at(path, result.error());
  return result;
}

}  // namespace berth::tree
