#include "guest/file_writing.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "archive/tar.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "guest/file_reading.hpp"
#include "guest/helper.hpp"

namespace berth::guest {
namespace {

// Where writing to `path` would land, even if nothing is there yet.
Result<std::string> follow_links(std::string path) {
  constexpr int max_links = 40;
  for (int count = 0; count < max_links; ++count) {
    const auto target = read_link(AT_FDCWD, path);
    if (!target) return path;
    path = target->starts_with('/') ? *target : split_path(path).parent + "/" + *target;
  }
  return fail_system(ELOOP, "write " + quote(path));
}

Result<> copy_folder(const std::string& from, const std::string& to) {
  const auto source = TRY(open_directory(AT_FDCWD, from));
  TRY(make_directory(AT_FDCWD, to));
  const auto destination = TRY(open_directory(AT_FDCWD, to));
  Pipe tar = TRY(make_pipe());
  const pid_t packer = ::fork();
  if (packer < 0) return cannot_fork();
  if (packer == 0) {
    tar.read.reset();
    ::_exit(archive::pack(source.get(), tar.write.get()) ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  tar.write.reset();
  const auto owners = ::getuid() == 0 ? archive::Owners::archive : archive::Owners::caller;
  auto unpacked = archive::unpack(tar.read.get(), destination.get(), {.owners = owners});
  tar.read.reset();
  const bool packed = TRY(wait_for_child(packer)) == 0;
  TRY(unpacked);
  if (!packed) return fail(Errc::permission_denied, "cannot read all of {}", quote(from));
  return {};
}

// What cannot be copied is left out, as mv leaves it.
void copy_attributes(const std::string& from, const std::string& to) {
  for (const auto& [name, value] : attributes_of(from, "user."))
    ::lsetxattr(to.c_str(), ("user." + name).c_str(), value.data(), value.size(), 0);
  const auto folder = open_at(AT_FDCWD, from, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (!folder) return;
  for (const std::string& name : sorted_names(folder->get()).value_or(std::vector<std::string>{}))
    copy_attributes(format("{}/{}", from, name), format("{}/{}", to, name));
}

// What rename would have refused, had it not first found the two paths on different mounts.
Result<> check_movable(const std::string& from, const std::string& new_parent,
                       const std::string& action) {
  struct statx status{};
  TRY(check(::statx(AT_FDCWD, from.c_str(), AT_SYMLINK_NOFOLLOW, 0, &status), "{}", action));
  if ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0) {
    return fail(Errc::invalid_request, "cannot {}: it is a mount point; move what is in it",
                action);
  }
  const auto real_path = [](const std::string& path, int flags) -> Result<std::string> {
    return read_link(AT_FDCWD, path_of(TRY(open_at(AT_FDCWD, path, O_PATH | flags)).get()));
  };
  if (is_within(TRY(real_path(new_parent, 0)), TRY(real_path(from, O_NOFOLLOW)))) {
    return fail(Errc::invalid_request, "cannot {}: that is inside it", action);
  }
  return {};
}

Result<> copy_any(const std::string& from, const std::string& to) {
  struct stat status{};
  TRY(check(::lstat(from.c_str(), &status), "find {}", quote(from)));
  if (S_ISDIR(status.st_mode)) {
    TRY(copy_folder(from, to));
  } else if (S_ISLNK(status.st_mode)) {
    TRY(check(::symlink(TRY(read_link(AT_FDCWD, from)).c_str(), to.c_str()), "copy a link"));
  } else {
    TRY(require_regular_file(from, status, "move"));
    auto copy = TRY(StagedFile::create(to, 0600));
    TRY(copy.fill_from(TRY(open_at(AT_FDCWD, from, O_RDONLY)).get()));
    TRY(copy.publish());
  }
  // As with mv, a file whose owner cannot be kept loses setuid and setgid.
  const bool same_owner = ::lchown(to.c_str(), status.st_uid, status.st_gid) == 0;
  if (!S_ISLNK(status.st_mode))
    ::chmod(to.c_str(), status.st_mode & (same_owner ? ALLPERMS : ACCESSPERMS));
  const std::array times{status.st_atim, status.st_mtim};
  ::utimensat(AT_FDCWD, to.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  return {};
}

}  // namespace

Result<> require_regular_file(const std::string& path, const struct stat& status,
                              std::string_view verb) {
  if (S_ISREG(status.st_mode)) return {};
  if (S_ISDIR(status.st_mode)) return fail_system(EISDIR, format("{} {}", verb, quote(path)));
  return fail(Errc::invalid_request, "cannot {} {}: it is not a regular file; use a command", verb,
              quote(path));
}

Result<StagedFile> StagedFile::create(const std::string& path, std::optional<std::uint32_t> mode) {
  const std::string action = "write " + quote(path);
  if (path.ends_with('/')) return fail_system(EISDIR, action);
  struct stat old{};
  const bool replaces = ::stat(path.c_str(), &old) == 0;
  if (replaces) {
    TRY(require_regular_file(path, old, "write"));
    if (::faccessat(AT_FDCWD, path.c_str(), W_OK, 0) != 0) return fail_system(errno, action);
  }

  auto [parent, name] = split_path(TRY(follow_links(path)));
  TRY(make_directories(AT_FDCWD, parent));
  StagedFile staged;
  staged.path_ = path;
  staged.name_ = std::move(name);
  staged.staged_name_ = staging_name();
  staged.mode_ = mode.value_or(replaces ? old.st_mode & ALLPERMS : 0644);
  staged.folder_ = TRY(open_at(AT_FDCWD, parent, O_PATH | O_DIRECTORY));

  // A file with no name leaves nothing behind if this process is killed.
  staged.file_.reset(::openat(staged.folder_.get(), ".", O_TMPFILE | O_WRONLY, 0600));
  if (!staged.file_ && errno == EOPNOTSUPP) {
    staged.named_ = true;
    staged.file_.reset(::openat(staged.folder_.get(), staged.staged_name_.c_str(),
                                O_CREAT | O_EXCL | O_WRONLY, 0600));
  }
  if (!staged.file_) return fail_errno("{}, which takes a new file in {}", action, quote(parent));
  if (replaces) ignore(::fchown(staged.file_.get(), old.st_uid, old.st_gid));
  return staged;
}

StagedFile::~StagedFile() {
  if (file_ && named_) ::unlinkat(folder_.get(), staged_name_.c_str(), 0);
}

Result<> StagedFile::fill_from(int input) {
  std::string buffer;
  resize_unfilled(buffer, 256 * kib);
  while (const std::size_t count = TRY(read_some(input, buffer))) {
    TRY(fill_with({buffer.data(), count}));
  }
  return {};
}

Result<> StagedFile::fill_with(std::string_view bytes) {
  if (!write_all(file_.get(), bytes)) return fail_errno("write {}", quote(path_));
  return {};
}

Result<> StagedFile::set_attribute(const std::string& name, std::string_view value) {
  if (::fsetxattr(file_.get(), name.c_str(), value.data(), value.size(), 0) == 0) return {};
  if (errno != ENOSPC) return fail_errno("set the attribute {} of {}", quote(name), quote(path_));
  return fail(Errc::no_space,
              "there is no room for the attribute {} of {}: the disk is full, or the file's "
              "attributes pass what it holds, which on ext4 is about 4,000 bytes",
              quote(name), quote(path_));
}

Result<> StagedFile::publish() {
  const int folder = folder_.get();
  TRY(check(::fchmod(file_.get(), mode_), "set the mode of {}", quote(path_)));
  if (!named_) {
    TRY(check(::linkat(AT_FDCWD, path_of(file_.get()).c_str(), folder, staged_name_.c_str(),
                       AT_SYMLINK_FOLLOW),
              "write {}", quote(path_)));
    named_ = true;
  }
  TRY(check(::renameat(folder, staged_name_.c_str(), folder, name_.c_str()), "write {}",
            quote(path_)));
  named_ = false;
  return {};
}

Result<> await_confirmation() {
  TRY(receive_packet(control_fd));
  return {};
}

Result<> move_path(const std::string& from, const std::string& to) {
  const std::string action = format("move {} to {}", quote(from), quote(to));
  if (!exists(AT_FDCWD, from)) return fail_system(errno, action);
  const std::string parent = split_path(to).parent;
  TRY(make_directories(AT_FDCWD, parent));
  if (::rename(from.c_str(), to.c_str()) == 0) return {};
  if (errno != EXDEV) return fail_system(errno, action);

  const auto source = split_path(from);
  if (source.name == "." || source.name == "..") return fail_system(EINVAL, action);
  if (::access(source.parent.c_str(), W_OK) != 0) return fail_system(errno, action);
  const std::string original = source.parent + "/" + source.name;
  TRY(check_movable(original, parent, action));
  const std::string staged = parent + "/" + staging_name();
  auto moved = copy_any(original, staged);
  if (moved) copy_attributes(original, staged);
  if (moved && ::rename(staged.c_str(), to.c_str()) != 0) moved = fail_system(errno, action);
  if (moved) return remove_tree(AT_FDCWD, original);
  ignore(remove_tree(AT_FDCWD, staged));
  return moved;
}

}  // namespace berth::guest
