#include "launcher/fittings.hpp"

#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>

#include "base/accounts.hpp"
#include "base/files.hpp"
#include "launcher/mounts.hpp"

namespace berth::launcher {
namespace {

constexpr std::array device_names{"null", "zero", "full", "random", "urandom", "tty"};

constexpr std::array<std::pair<const char*, const char*>, 5> device_links{{
    {"fd", "/proc/self/fd"},
    {"stdin", "/proc/self/fd/0"},
    {"stdout", "/proc/self/fd/1"},
    {"stderr", "/proc/self/fd/2"},
    {"ptmx", "pts/ptmx"},
}};

}  // namespace

Result<> link_within_dev(const std::string& folder) {
  for (const char* name : {"/pts", "/shm"}) TRY(make_directories(AT_FDCWD, folder + name));
  for (const auto& [name, target] : device_links) {
    const std::string link = format("{}/{}", folder, name);
    ::unlink(link.c_str());
    TRY(check(::symlink(target, link.c_str()), "make the link {}", link));
  }
  return {};
}

Result<> furnish_dev(const std::string& folder) {
  TRY(link_within_dev(folder));
  for (const std::string name : device_names) {
    const std::string path = format("{}/{}", folder, name);
    TRY(write_file(AT_FDCWD, path, ""));
    TRY(bind_mount("/dev/" + name, path));
  }
  return {};
}

Result<> mount_within_dev(const Limits& limits, bool has_tty_group) {
  TRY(mount_new(
      "devpts", "root/dev/pts", MS_NOSUID | MS_NOEXEC,
      format("newinstance,ptmxmode=0666,mode=0620,max=256{}", has_tty_group ? ",gid=5" : "")));
  // Shared memory cannot be reclaimed, so it must leave room for the command that deletes it.
  const std::uint64_t size = limits.memory_bytes > 0 ? limits.memory_bytes / 4 : 512 * mib;
  return mount_new("tmpfs", "root/dev/shm", MS_NOSUID | MS_NODEV,
                   format("mode=1777,size={},nr_inodes={}", size, size / (8 * kib)));
}

Result<UniqueFd> mount_supplied(std::span<const Supplied> supplied) {
  if (supplied.empty()) return UniqueFd();
  for (const auto& [name, is_read_only] : supplied) {
    const auto mount = TRY(detached_copy(AT_FDCWD, "machine/state/" + name,
                                         is_read_only ? MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID : 0));
    TRY(attach(mount.get(), "root/" + name));
  }
  return detached_copy(AT_FDCWD, "machine/state", 0);
}

Result<> prepare_network() {
  TRY(check(::sethostname(hostname.data(), hostname.size()), "name the sandbox"));
  const auto socket = TRY(own(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  ifreq interface{.ifr_ifrn{.ifrn_name = "lo"}};
  interface.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  TRY(check(::ioctl(socket.get(), SIOCSIFFLAGS, &interface), "bring up the loopback interface"));
  return {};
}

// They are made for the user 10001. An unknown user is each command's error, not the machine's.
Result<> hand_folders_to(const std::string& user) {
  if (user == std::to_string(sandbox_uid)) return {};
  const auto account = find_account(user);
  for (const char* path : {"/workspace", "/work", "/memory", "/skills"}) {
    struct stat status{};
    if (!account || ::stat(path, &status) != 0 || status.st_uid != sandbox_uid) continue;
    if (::chown(path, account->uid, account->gid) != 0 && errno != EROFS) {
      return fail_errno("give {} to the user {}", path, user);
    }
  }
  return {};
}

// Nobody else is on this network, so any user may serve on port 80.
void free_low_ports(const std::string& proc) {
  ignore(write_setting(AT_FDCWD, proc + "/sys/net/ipv4/ip_unprivileged_port_start", "0"));
}

// Like /dev/shm, System V segments outlast their processes and cannot be reclaimed. Older kernels
// do not let a sandbox's root set this.
void cap_shared_memory(const std::string& proc, const Limits& limits) {
  if (limits.memory_bytes == 0) return;
  const auto pages = limits.memory_bytes / 4 / ::getpagesize();
  ignore(write_setting(AT_FDCWD, proc + "/sys/kernel/shmall", std::to_string(pages)));
}

Result<> limit_capabilities(CapabilitySet for_guest, CapabilitySet bounding) {
  const CapabilitySet needed_here = capability_set({CAP_SETPCAP, CAP_SYS_ADMIN});
  if (!set_capabilities(for_guest | bounding | needed_here, for_guest)) {
    return fail_errno("drop capabilities");
  }
  for (int capability = 0; capability < 64; ++capability) {
    if ((bounding & capability_set({capability})) != 0) continue;
    if (::prctl(PR_CAPBSET_DROP, capability) == 0) continue;
    if (errno != EINVAL) return fail_errno("limit capabilities");
    break;  // This kernel has no more.
  }
  return {};
}

}  // namespace berth::launcher
