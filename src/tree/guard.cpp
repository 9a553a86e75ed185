#include "tree/guard.hpp"

#include "base/files.hpp"
#include "tree/access.hpp"
#include "tree/content.hpp"
#include "tree/settling.hpp"

namespace berth::tree {

bool holds(int dir, const std::string& name, const Entry& entry, OpenFiles open_files) {
  struct stat status{};
  if (::fstatat(dir, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return false;
  if (entry.kind == Kind::fifo) return S_ISFIFO(status.st_mode);
  if (entry.kind == Kind::symlink) return read_link(dir, name) == entry.target;

  const auto file = open_to_read(dir, name);
  if (!file || ::fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  ContentBuilder builder([](std::string_view chunk) { return digest_of(chunk); });
  if (!builder.add_file(file->get(), status)) return false;
  const auto built = builder.finish();
  if (!built || built->content != entry.content) return false;
  if (open_files == OpenFiles::spare && has_writer(file->get()) == true) return false;

  // Reading took time.
  struct stat now{};
  return ::fstatat(dir, name.c_str(), &now, AT_SYMLINK_NOFOLLOW) == 0 &&
         now.st_ino == status.st_ino && now.st_size == status.st_size &&
         settles_at(now) == settles_at(status);
}

bool is_safe_to_replace(int dir, const std::string& name, const std::optional<Entry>& expected,
                        OpenFiles open_files) {
  if (!exists(dir, name)) return errno == ENOENT;
  return expected && holds(dir, name, *expected, open_files);
}

}  // namespace berth::tree
