#include "launcher/copying.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <array>

#include "base/copy.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_synced_singly = 128;

Result<> copy_extended_attributes(int source, int copy) {
  static std::array<char, 64 * kib> names;  // The kernel's limits.
  static std::array<char, 64 * kib> value;
  const ssize_t length = ::flistxattr(source, names.data(), names.size());
  if (length <= 0) return {};
  for (const auto name : split({names.data(), static_cast<std::size_t>(length) - 1}, '\0')) {
    if (name.starts_with("user.overlay.") || name.starts_with("trusted.")) continue;
    const ssize_t size = ::fgetxattr(source, name.data(), value.data(), value.size());
    if (size < 0 || ::fsetxattr(copy, name.data(), value.data(), size, 0) == 0) continue;
    // A security label may not be this process's to give.
    if (!name.starts_with("security.")) return fail_errno("copy the attribute {}", quote(name));
  }
  return {};
}

}  // namespace

Result<UniqueFd> open_regular(int dir, const std::string& name, struct stat& status) {
  auto file = TRY(open_at(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY));
  TRY(check(::fstat(file.get(), &status), "inspect {}", quote(name)));
  if (!S_ISREG(status.st_mode)) return fail(Errc::file_not_found, "{} was replaced", quote(name));
  return file;
}

Result<UniqueFd> copy_regular(int source, const struct stat& status, int dir,
                              const std::string& name) {
  auto copy = TRY(open_at(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0600));
  TRY(copy_data(source, status, copy.get()));
  TRY(copy_attributes(source, status, copy.get()));
  return copy;
}

Result<> copy_special(int source_dir, const std::string& name, const struct stat& status, int dir) {
  const char* path = name.c_str();
  if (S_ISLNK(status.st_mode)) {
    TRY(check(::symlinkat(TRY(read_link(source_dir, name)).c_str(), dir, path), "copy a link"));
  } else {
    TRY(check(::mknodat(dir, path, status.st_mode & S_IFMT, 0), "make {}", quote(name)));
    if (S_ISCHR(status.st_mode)) return {};
    TRY(check(::fchmodat(dir, path, status.st_mode & ACCESSPERMS, 0), "set a copy's mode"));
  }
  TRY(check(::fchownat(dir, path, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW),
            "set a copy's owner"));
  const std::array times{status.st_atim, status.st_mtim};
  TRY(check(::utimensat(dir, path, times.data(), AT_SYMLINK_NOFOLLOW), "set a copy's times"));
  return {};
}

// The owner first: changing it clears set-id bits and capabilities.
Result<> copy_attributes(int source, const struct stat& status, int copy) {
  TRY(check(::fchown(copy, status.st_uid, status.st_gid), "set a copy's owner"));
  TRY(check(::fchmod(copy, status.st_mode & ALLPERMS), "set a copy's mode"));
  TRY(copy_extended_attributes(source, copy));
  const std::array times{status.st_atim, status.st_mtim};
  TRY(check(::futimens(copy, times.data()), "set a copy's times"));
  return {};
}

void Durability::add(UniqueFd file) {
  are_many_ = are_many_ || files_.size() == most_synced_singly;
  if (!are_many_) files_.push_back(std::move(file));
}

Result<> Durability::ensure(int any_file) const {
  if (are_many_) TRY(check(::syncfs(any_file), "write the snapshot to disk"));
  if (are_many_) return {};
  for (const UniqueFd& file : files_) TRY(check(::fsync(file.get()), "write the snapshot to disk"));
  return {};
}

}  // namespace berth::launcher
