#pragma once

#include <sys/stat.h>

#include <map>
#include <string>

#include "archive/entry.hpp"
#include "archive/tar.hpp"
#include "base/fd.hpp"

namespace berth::archive {

// Where an entry goes. Calls on it must not follow `name` if that is a symbolic link.
struct Place {
  int folder = -1;  // Valid until the destination is next used.
  ino_t folder_inode = 0;
  std::string name;
};

// The folders that a stream is unpacked into. Every path from the stream is resolved here, by the
// kernel, beneath the root. All paths given must be clean.
class Destination {
 public:
  Destination(int root, const UnpackOptions& options) : root_(root), options_(options) {}

  // Makes any folder that is missing on the way.
  Result<Place> place_of(const std::string& path);

  // Call after removing or replacing anything, since a path may now lead elsewhere.
  void forget_paths() { current_path_.clear(); }

  // Keeps the folder at the entry's path writable, until `settle` makes it as the entry says.
  Result<> adopt_folder(const Entry& entry);

  // Gives folders their modes and times, which filling them would defeat or be defeated by.
  Result<> settle();

  // Sets the owner, mode and time of an open file, or of a symbolic link.
  Result<> set_attributes(int file, const Entry& entry) const;
  Result<> set_link_attributes(int folder, const std::string& name, const Entry& entry) const;

 private:
  struct Folder {
    UniqueFd handle;  // O_PATH, which needs no permission on the folder itself.
    struct stat status{};
  };

  Result<Folder> resolve(const std::string& path, int flags = 0) const;
  Result<Folder> reach(const std::string& path);
  Result<> make_implied_folder(int parent, const std::string& path);
  Result<> settle_folder(ino_t inode, const Entry& entry) const;
  Result<> set_owner(int folder, const std::string& name, const Entry& entry) const;
  [[nodiscard]] mode_t mode_of(const Entry& entry) const;

  int root_;
  const UnpackOptions& options_;

  // Entries come folder by folder, so most need no lookup.
  std::string current_path_;
  Folder current_;

  // By inode, because symbolic links give a folder many paths.
  std::map<ino_t, Entry> unsettled_;
};

}  // namespace berth::archive
