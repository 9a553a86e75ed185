#include "base/disk_use.hpp"

#include <sys/stat.h>

#include "base/files.hpp"

namespace berth {
namespace {

std::uint64_t measure(int dir, const std::string& name, int levels_left) {
  struct stat status{};
  if (::fstatat(dir, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return 0;
  std::uint64_t bytes = status.st_blocks * 512;
  if (!S_ISDIR(status.st_mode)) return bytes / std::max<nlink_t>(status.st_nlink, 1);
  const auto folder = open_at(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
  if (!folder || levels_left == 0) return bytes;
  for (const auto& entry : sorted_names(folder->get()).value_or(std::vector<std::string>{})) {
    bytes += measure(folder->get(), entry, levels_left - 1);
  }
  return bytes;
}

}  // namespace

std::uint64_t disk_use(int dir, const std::string& path) {
  return measure(dir, path, 512);
}

}  // namespace berth
