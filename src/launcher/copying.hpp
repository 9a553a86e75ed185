#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "base/fd.hpp"

// Copies of single files, with all that stat(2) and their extended attributes tell of them.
namespace berth::launcher {

// Opens a regular file that a sandbox controls, and updates `status` to that of what was opened.
Result<UniqueFd> open_regular(int dir, const std::string& name, struct stat& status);

// Keeps holes. Shares blocks where the file system can.
Result<UniqueFd> copy_regular(int source, const struct stat& status, int dir,
                              const std::string& name);

// A symbolic link, a FIFO or a whiteout.
Result<> copy_special(int source_dir, const std::string& name, const struct stat& status, int dir);

// Leaves out the attributes by which an overlay is steered.
Result<> copy_attributes(int source, const struct stat& status, int copy);

// Makes new files and folders durable: a few one by one, which waits for nobody else's writes, and
// many by syncing their file system.
class Durability {
 public:
  void add(UniqueFd file);
  Result<> ensure(int any_file) const;

 private:
  std::vector<UniqueFd> files_;
  bool are_many_ = false;
};

}  // namespace berth::launcher
