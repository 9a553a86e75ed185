#include "archive/destination.hpp"

#include <linux/openat2.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::archive {
namespace {

constexpr std::int64_t highest_id = 65535;  // A sandbox has no more ids mapped.
constexpr std::int64_t nobody_id = 65534;

std::array<timespec, 2> times_of(const Entry& entry) {
  return {timespec{.tv_nsec = UTIME_OMIT}, entry.modified};
}

bool shuts_owner_out(const struct stat& status) {
  return (status.st_mode & S_IRWXU) != S_IRWXU;
}

// If this fails, so does the next use of the folder, with a better message.
void let_owner_in(int handle, const struct stat& status) {
  const mode_t mode = (status.st_mode & ALLPERMS) | S_IRWXU;
  // "." takes the right to search the folder. Whoever is chrooted, without /proc, has that anyway.
  if (::fchmodat(handle, ".", mode, 0) != 0 && errno == EACCES) {
    ::chmod(path_of(handle).c_str(), mode);
  }
}

}  // namespace

Result<Place> Destination::place_of(const std::string& path) {
  auto [parent, name] = split_path(path);
  if (parent != current_path_) {
    current_ = TRY(reach(parent));
    current_path_ = std::move(parent);
  }
  return Place{current_.handle.get(), current_.status.st_ino, std::move(name)};
}

Result<> Destination::adopt_folder(const Entry& entry) {
  const auto folder = TRY(resolve(entry.path, O_NOFOLLOW));
  if (shuts_owner_out(folder.status)) let_owner_in(folder.handle.get(), folder.status);
  TRY(set_owner(folder.handle.get(), ".", entry));  // gVisor takes no "" with an O_PATH handle.
  Entry& wanted = unsettled_[folder.status.st_ino] = entry;
  wanted.mode = mode_of(entry);
  return {};
}

Result<> Destination::settle() {
  // Backwards by path, so that a folder is closed only after everything in it.
  std::vector<std::pair<std::string_view, ino_t>> order;
  order.reserve(unsettled_.size());
  for (const auto& [inode, entry] : unsettled_) {
    order.emplace_back(entry.path == "." ? std::string_view() : entry.path, inode);
  }
  std::ranges::sort(order, std::greater{});
  for (const auto& [path, inode] : order) TRY(settle_folder(inode, unsettled_.at(inode)));
  return {};
}

Result<> Destination::set_attributes(int file, const Entry& entry) const {
  TRY(set_owner(file, "", entry));  // First, because it clears the setuid and setgid bits.
  if (::fchmod(file, mode_of(entry)) != 0 || ::futimens(file, times_of(entry).data()) != 0) {
    return fail_errno("set the mode and time of {}", quote(entry.path));
  }
  return {};
}

Result<> Destination::set_link_attributes(int folder, const std::string& name,
                                          const Entry& entry) const {
  TRY(set_owner(folder, name, entry));
  if (::utimensat(folder, name.c_str(), times_of(entry).data(), AT_SYMLINK_NOFOLLOW) != 0) {
    return fail_errno("set the time of {}", quote(entry.path));
  }
  return {};
}

Result<Destination::Folder> Destination::resolve(const std::string& path, int flags) const {
  const std::uint64_t scope = options_.layer ? RESOLVE_IN_ROOT : RESOLVE_BENEATH;
  auto handle =
      open_resolved(root_, path, O_PATH | O_DIRECTORY | flags, scope | RESOLVE_NO_MAGICLINKS);
  if (!handle && errno == EXDEV) {
    return fail(
        Errc::invalid_request,
        "cannot unpack into {}: a symbolic link there is absolute or leaves the destination",
        quote(path));
  }
  Folder folder{.handle = TRY(std::move(handle))};
  if (::fstat(folder.handle.get(), &folder.status) != 0) {
    return fail_errno("inspect {}", quote(path));
  }
  return folder;
}

Result<Destination::Folder> Destination::reach(const std::string& path) {
  auto folder = resolve(path);
  const Errc obstacle = folder ? Errc::internal : folder.error().code;
  if (path != "." && (obstacle == Errc::file_not_found || obstacle == Errc::permission_denied)) {
    const auto parent = TRY(reach(split_path(path).parent));
    TRY(make_implied_folder(parent.handle.get(), path));
    folder = resolve(path);
  }
  // A layer may change a folder that an earlier one left read-only, and need not mention it.
  if (folder && options_.layer && shuts_owner_out(folder->status)) {
    const struct stat& status = folder->status;
    unsettled_.try_emplace(
        status.st_ino,
        Entry{.path = path, .mode = status.st_mode & ALLPERMS, .modified = status.st_mtim});
    let_owner_in(folder->handle.get(), status);
  }
  return folder;
}

Result<> Destination::make_implied_folder(int parent, const std::string& path) {
  if (::mkdirat(parent, split_path(path).name.c_str(), S_IRWXU) == 0) {
    return adopt_folder({.path = path, .mode = 0755, .modified = {.tv_nsec = UTIME_OMIT}});
  }
  if (errno == EEXIST) return {};
  return fail_errno("make the folder {}", quote(path));
}

Result<> Destination::settle_folder(ino_t inode, const Entry& entry) const {
  const auto found = resolve(entry.path);
  if (!found || found->status.st_ino != inode) return {};  // A later entry replaced it.
  const int handle = found->handle.get();
  if (::utimensat(handle, ".", times_of(entry).data(), 0) == 0 &&
      ::fchmodat(handle, ".", entry.mode, 0) == 0) {
    return {};
  }
  // Merging into someone else's folder is allowed; changing that folder is not.
  if (errno == EPERM && options_.owners == Owners::caller) return {};
  return fail_errno("set the mode and time of {}", quote(entry.path));
}

Result<> Destination::set_owner(int folder, const std::string& name, const Entry& entry) const {
  if (options_.owners == Owners::caller) return {};
  const auto shifted = [&](std::int64_t id) {
    return static_cast<id_t>(options_.id_shift + (id >= 0 && id <= highest_id ? id : nobody_id));
  };
  if (::fchownat(folder, name.c_str(), shifted(entry.uid), shifted(entry.gid),
                 AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0) {
    return fail_errno("set the owner of {}", quote(entry.path));
  }
  return {};
}

mode_t Destination::mode_of(const Entry& entry) const {
  return options_.owners == Owners::archive ? entry.mode : entry.mode & ~(S_ISUID | S_ISGID);
}

}  // namespace berth::archive
