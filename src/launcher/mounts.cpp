#include "launcher/mounts.hpp"

#include <fcntl.h>
#include <sys/mount.h>

namespace berth::launcher {

Result<> mount_new(const char* type, const std::string& target, unsigned long flags,
                   const std::string& options) {
  TRY(check(::mount(type, target.c_str(), type, flags, options.c_str()), "mount {} on {}", type,
            target));
  return {};
}

Result<> bind_mount(const std::string& source, const std::string& target) {
  TRY(check(::mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr),
            "mount {} on {}", source, target));
  return {};
}

Result<> restrict_mounts(const std::string& target, std::uint64_t attributes) {
  mount_attr change{.attr_set = attributes};
  TRY(check(::mount_setattr(AT_FDCWD, target.c_str(), AT_RECURSIVE, &change, sizeof change),
            "restrict the mount {}", target));
  return {};
}

Result<UniqueFd> detached_copy(int dir, const std::string& path, std::uint64_t attributes,
                               int user_namespace) {
  auto copy = TRY(
      own(::open_tree(dir, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW),
          "copy the mount of {}", path));
  TRY(adjust_detached(copy.get(), path, attributes, user_namespace));
  return copy;
}

Result<> adjust_detached(int mount, const std::string& what, std::uint64_t attributes,
                         int user_namespace) {
  mount_attr change{.attr_set = attributes, .propagation = MS_PRIVATE};
  if (user_namespace >= 0) {
    change.attr_set |= MOUNT_ATTR_IDMAP;
    change.userns_fd = user_namespace;
  }
  TRY(check(::mount_setattr(mount, "", AT_EMPTY_PATH, &change, sizeof change), "{} the mount of {}",
            user_namespace >= 0 ? "map the ids on" : "restrict", what));
  return {};
}

Result<> attach(int mount, const std::string& target) {
  TRY(check(::move_mount(mount, "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH),
            "attach a mount at {}", target));
  return {};
}

}  // namespace berth::launcher
