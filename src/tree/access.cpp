#include "tree/access.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::tree {
namespace {

// Returns the mode that it had, if it was changed. If it could not be, what follows says why.
std::optional<mode_t> lend(int handle, mode_t permissions) {
  struct stat status{};
  if (::fstat(handle, &status) != 0 || S_ISLNK(status.st_mode) || status.st_uid != ::geteuid() ||
      (status.st_mode & permissions) == permissions) {
    return std::nullopt;
  }
  const std::string path = path_of(handle);
  if (::faccessat(AT_FDCWD, path.c_str(), static_cast<int>(permissions >> 6), AT_EACCESS) == 0 ||
      ::chmod(path.c_str(), status.st_mode | permissions) != 0) {
    return std::nullopt;
  }
  return status.st_mode & ALLPERMS;
}

}  // namespace

Result<UniqueFd> open_to_read(int dir, const std::string& name) {
  constexpr int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  // Only its owner may read a file without the cost, and the trace, of a new access time.
  UniqueFd opened(::openat(dir, name.c_str(), flags | O_NOFOLLOW | O_NOATIME));
  if (!opened && errno == EPERM) opened.reset(::openat(dir, name.c_str(), flags | O_NOFOLLOW));
  if (opened) return opened;
  if (errno == ENXIO) return fail(Errc::conflict, "it was replaced by a socket");
  if (errno != EACCES) return fail_errno("open it");

  const auto handle = TRY(open_at(dir, name, O_PATH | O_NOFOLLOW));
  const auto mode = lend(handle.get(), S_IRUSR);
  if (!mode) return fail_system(EACCES, "open it");
  auto file = own(::open(path_of(handle.get()).c_str(), flags), "open it");
  ::chmod(path_of(handle.get()).c_str(), *mode);
  return file;
}

// A read lease is granted only if there is no writer. One that comes in the instant that the lease
// is held sends the signal.
std::optional<bool> has_writer(int file) {
  [[maybe_unused]] static const auto ignored = std::signal(SIGIO, SIG_IGN);
  if (::fcntl(file, F_SETLEASE, F_RDLCK) != 0) {
    return errno == EAGAIN ? std::optional(true) : std::nullopt;
  }
  ::fcntl(file, F_SETLEASE, F_UNLCK);
  return false;
}

Result<OpenFolder> OpenFolder::open(int dir, const std::string& name) {
  OpenFolder folder(TRY(open_at(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW)));
  folder.mode_to_restore_ = lend(folder.get(), S_IRUSR | S_IXUSR);
  return folder;
}

Result<std::vector<OpenFolder>> OpenFolder::open_way(int root, std::string_view path) {
  std::vector<OpenFolder> way;
  way.push_back(TRY(open(root, ".")));
  for (const auto name : split(path, '/'))
    way.push_back(TRY(open(way.back().get(), std::string(name))));
  return way;
}

OpenFolder::~OpenFolder() {
  if (handle_ && mode_to_restore_) ::chmod(path_of(handle_.get()).c_str(), *mode_to_restore_);
}

}  // namespace berth::tree
