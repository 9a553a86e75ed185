#include "init/sandbox.hpp"

#include <linux/sched.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/files.hpp"
#include "base/unix_socket.hpp"
#include "init/modules.hpp"
#include "init/renewal.hpp"
#include "launcher/cgroups.hpp"
#include "launcher/fittings.hpp"
#include "launcher/invocation.hpp"
#include "launcher/mounts.hpp"
#include "wire/codec.hpp"

namespace berth::init {
namespace {

using namespace launcher;

constexpr unsigned long inert = MS_NOSUID | MS_NODEV | MS_NOEXEC;

// The workload must meet its own limit before the kernel and the guest run short.
std::uint64_t most_memory() {
  struct sysinfo memory{};
  ::sysinfo(&memory);
  return (memory.freeram * memory.mem_unit) - std::max(40 * mib, memory.totalram / 50);
}

// The namespace's top holds no process, so that root can hand its controllers on to Docker.
Result<> enter_cgroups(Limits limits) {
  TRY(make_directories(AT_FDCWD, format("{}/guest", sandbox_cgroup)));
  const auto top = TRY(open_directory(AT_FDCWD, sandbox_cgroup));
  TRY(write_setting(top.get(), "cgroup.procs", "0"));
  TRY(check(::unshare(CLONE_NEWCGROUP), "make a cgroup namespace"));
  TRY(write_setting(top.get(), "guest/cgroup.procs", "0"));
  limits.memory_bytes = std::min(limits.memory_bytes, most_memory());
  const CgroupLayout layout{
      true, {{"/sys/fs/cgroup", {Controller::memory, Controller::cpu, Controller::pids}}}};
  return make_cgroups(layout, "sandbox", limits, 0);
}

Result<> mount_image(bool is_writable) {
  if (!is_writable) {
    TRY(bind_mount("image", "root"));
    return restrict_mounts("root", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
  }
  for (const char* name : {"root", "root.work"})
    TRY(make_directory(AT_FDCWD, format("machine/layers/{}", name)));
  return mount_new("overlay", "root", 0,
                   "redirect_dir=on,lowerdir=/image,upperdir=/machine/layers/root,workdir=/machine/"
                   "layers/root.work");
}

Result<> mount_kernel_views(const Request& plan) {
  if (plan.writable_root) {
    TRY(link_within_dev("dev"));
  } else {
    TRY(furnish_dev("few-devices"));
    TRY(bind_mount("few-devices", "few-devices"));
  }
  TRY(bind_mount(plan.writable_root ? "dev" : "few-devices", "root/dev"));
  TRY(mount_within_dev(plan.limits, true));
  const unsigned long access = plan.writable_root ? 0 : MS_RDONLY;
  TRY(mount_new("proc", "root/proc", inert));
  TRY(mount_new("sysfs", "root/sys", inert | access));
  return mount_new("cgroup2", "root/sys/fs/cgroup", inert | access);
}

struct Extra {
  UniqueFd mount;
  std::string path;
  bool is_folder = true;
};

Result<std::vector<Extra>> extras_for(const Request& plan) {
  std::vector<Extra> extras;
  for (const auto& [name, path] : {std::pair{"boot_id", "/proc/sys/kernel/random/boot_id"},
                                   std::pair{"machine-id", "/etc/machine-id"}}) {
    extras.push_back(
        {TRY(detached_copy(AT_FDCWD, format("{}/{}", identity_folder, name), MOUNT_ATTR_RDONLY)),
         path, false});
  }
  if (!plan.writable_root) return extras;
  extras.push_back({TRY(detached_copy(AT_FDCWD, modules_folder(), 0)), modules_folder()});
  // These make overlays of their own, which cannot be on one.
  for (const std::string name : {"containerd", "containers", "docker"}) {
    TRY(make_directory(AT_FDCWD, "machine/" + name, 0711));
    extras.push_back({TRY(detached_copy(AT_FDCWD, "machine/" + name, 0)), "/var/lib/" + name});
  }
  return extras;
}

// Returns the guest's state folder, if it has one.
Result<UniqueFd> enter_root(const Request& plan) {
  TRY(mount_image(plan.writable_root));
  for (const std::string name : {"workspace", "work", "tmp"}) {
    TRY(bind_mount("machine/" + name, "root/" + name));
    if (!plan.writable_root)
      TRY(restrict_mounts("root/" + name, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV));
  }
  auto state = TRY(mount_supplied(plan.supplied));
  TRY(mount_kernel_views(plan));
  const std::vector<Extra> extras = TRY(extras_for(plan));

  // The initramfs cannot be pivoted away from, only covered.
  TRY(check(::chdir("root"), "enter the new root"));
  TRY(check(::mount(".", "/", nullptr, MS_MOVE, nullptr), "cover the old root"));
  TRY(check(::chroot("."), "change the root"));

  // Only now do the image's links lead where they should. It need not have a place for these.
  for (const Extra& extra : extras) {
    if (extra.is_folder) ignore(make_directories(AT_FDCWD, extra.path));
    ignore(attach(extra.mount.get(), extra.path));
  }
  if (plan.writable_root && mount_new("tmpfs", "/run", MS_NOSUID | MS_NODEV, "mode=0755")) {
    TRY(make_directory(AT_FDCWD, "/run/lock"));
    TRY(mount_new("tmpfs", "/run/lock", inert, "mode=1777,size=4m"));
  }
  return state;
}

Result<> harden(const Request& plan, const SeccompFilter& seccomp) {
  cap_shared_memory("/proc", plan.limits);
  TRY(limit_capabilities(capabilities_for_users | capability_set({CAP_NET_ADMIN}), 0));
  TRY(check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no-new-privileges"));
  return seccomp.load();
}

// Returns only on failure.
Result<> become_guest(const Request& plan, const Outfit& outfit, const std::string& epoch,
                      int reply) {
  TRY(check(::setsid(), "start a session"));
  TRY(enter_cgroups(plan.limits));
  const auto program = TRY(open_at(AT_FDCWD, "/berth-guest", O_PATH));
  const auto null = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  const auto workload = TRY(open_directory(AT_FDCWD, format("{}/workload", sandbox_cgroup)));
  const auto processes = TRY(open_at(workload.get(), "cgroup.procs", O_WRONLY));
  const auto events = TRY(open_at(workload.get(), "memory.events", O_RDONLY));

  Invocation guest({"berth-guest", "--line", "port", "--epoch", epoch},
                   {outfit.port.get(), outfit.port.get(), null.get()});
  guest.add("--users", plan.writable_root ? "any" : "unprivileged");
  guest.pass("--join-fd", processes.get());
  guest.pass("--oom-fd", events.get());
  if (outfit.netfilter) guest.pass("--netfilter-fd", outfit.netfilter.get());
  const UniqueFd state = TRY(enter_root(plan));
  if (state) guest.pass("--state-fd", state.get());
  TRY(hand_folders_to(plan.user));
  if (!plan.writable_root) TRY(harden(plan, outfit.seccomp));
  guest.exec(program.get(), reply);
}

}  // namespace

Result<pid_t> start_guest(const Request& plan, const Outfit& outfit, const std::string& epoch) {
  auto [ours, theirs] = TRY(make_packet_pair());
  clone_args arguments{.flags = CLONE_NEWNS | CLONE_NEWPID, .exit_signal = SIGCHLD};
  const long pid = TRY(
      check(::syscall(SYS_clone3, &arguments, sizeof arguments), "make the sandbox's namespaces"));
  if (pid == 0) give_up(theirs.get(), become_guest(plan, outfit, epoch, theirs.get()).error());
  theirs.reset();
  const auto failure = receive_packet(ours.get());
  if (!failure) return static_cast<pid_t>(pid);
  return Failure(TRY(wire::decode<Reply>(failure->bytes)).error.value_or(Error{}));
}

}  // namespace berth::init
