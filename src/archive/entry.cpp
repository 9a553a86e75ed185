#include "archive/entry.hpp"

#include <sys/stat.h>

#include "base/text.hpp"

namespace berth::archive {

Kind kind_of(mode_t mode) {
  switch (mode & S_IFMT) {
    case S_IFREG: return Kind::file;
    case S_IFDIR: return Kind::folder;
    case S_IFLNK: return Kind::symlink;
    case S_IFIFO: return Kind::fifo;
    default: return Kind::other;
  }
}

Result<std::string> clean_path(std::string_view path, std::size_t most_levels,
                               std::size_t most_bytes) {
  std::string clean;
  std::size_t depth = 0;
  for (const auto name : split(path, '/')) {
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      return fail(Errc::invalid_request, "the archive names {}; paths with '..' are refused",
                  quote(path));
    }
    if (depth++ > 0) clean += '/';
    clean += name;
  }
  if (depth > most_levels || clean.size() > most_bytes) {
    return fail(Errc::too_large,
                "a path in an archive may have {} levels and {} bytes; {} has more", most_levels,
                most_bytes, quote(path));
  }
  return clean.empty() ? "." : clean;
}

std::string child_path(std::string_view folder, std::string_view name) {
  return folder == "." ? std::string(name) : format("{}/{}", folder, name);
}

}  // namespace berth::archive
