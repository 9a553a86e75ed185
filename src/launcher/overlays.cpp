#include "launcher/overlays.hpp"

#include <linux/securebits.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>

#include "base/files.hpp"
#include "launcher/mounts.hpp"

namespace berth::launcher {

std::string layers_of(const Stack& stack, const std::string& path) {
  std::string layers;
  for (const std::string& id : stack) layers += format("snapshots/{}/{}:", id, path);
  return layers;
}

Result<std::vector<UniqueFd>> mount_data_volumes(const Host& host, const Request& request,
                                                 const Stack& stack, int machine, int snapshots,
                                                 std::uint32_t first_id) {
  TRY(check(::unshare(CLONE_NEWNS), "make a mount namespace"));
  TRY(attach(machine, "machine"));
  TRY(attach(snapshots, "snapshots"));
  // The overlay acts as its mounter, whose id must be one that the layers' mounts can translate.
  if (has_trusted_overlays(host)) {
    TRY(check(::prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP), "keep capabilities"));
    ::setfsgid(first_id);
    ::setfsuid(first_id);
  }

  std::vector<UniqueFd> mounts;
  for (const std::string name : data_volumes) {
    TRY(make_directory(AT_FDCWD, format("machine/{}.work", name), 0700));
    std::string layers = layers_of(stack, name);
    layers.pop_back();
    TRY(mount_new("overlay", "root", MS_NODEV | (request.writable_root ? 0 : MS_NOSUID),
                  format("{0},index=off,lowerdir={1},upperdir=machine/{2},workdir=machine/{2}.work",
                         has_trusted_overlays(host) ? "redirect_dir=on,metacopy=off" : "userxattr",
                         layers, name)));
    mounts.push_back(TRY(detached_copy(AT_FDCWD, "root", 0)));
  }
  return mounts;
}

}  // namespace berth::launcher
