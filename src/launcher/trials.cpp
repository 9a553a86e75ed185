#include "launcher/trials.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <functional>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "launcher/confine.hpp"
#include "launcher/mounts.hpp"

namespace berth::launcher {
namespace {

constexpr int sandbox_namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID;

// Runs `outside` in this process, and then `inside` in a child with new namespaces.
Result<> try_in_child(int namespaces, const std::function<Result<>(pid_t)>& outside,
                      const std::function<Result<>()>& inside) {
  auto [ours, theirs] = TRY(make_packet_pair());
  const long pid = ::syscall(SYS_clone, namespaces | SIGCHLD, nullptr, nullptr, nullptr, nullptr);
  if (pid < 0) return fail_errno("make a user namespace");
  if (pid == 0) {
    ours.reset();
    const auto result = receive_packet(theirs.get()) ? inside() : Result<>{};
    if (!result) ignore(send_packet(theirs.get(), result.error().message));
    ::_exit(EXIT_SUCCESS);
  }
  theirs.reset();
  auto result = outside(static_cast<pid_t>(pid));
  if (result && send_packet(ours.get(), "go")) {
    if (const auto report = receive_packet(ours.get())) {
      result = fail(Errc::unavailable, "{}", report->bytes);
    }
  }
  ours.reset();
  ignore(wait_for_child(static_cast<pid_t>(pid)));
  return result;
}

Result<> try_as_sandbox(const IdScheme& ids, const std::function<Result<>()>& inside) {
  return try_in_child(
      sandbox_namespaces, [&](pid_t pid) { return write_id_maps(pid, ids, ids.first); },
      [&]() -> Result<> {
        TRY(become_guest_user(ids));
        return inside();
      });
}

Result<> nothing_to_do(pid_t /*child*/) {
  return {};
}

bool setting_is(const std::string& name, std::string_view value) {
  return trim(read_file(AT_FDCWD, "/proc/sys/" + name).value_or("")) == value;
}

}  // namespace

Result<> try_namespaces() {
  return try_in_child(sandbox_namespaces, nothing_to_do, [] { return isolate_network(true); });
}

Result<> try_id_mapped_mount(const IdScheme& ids, int folder) {
  const auto copy_mapped = [&](pid_t pid) -> Result<> {
    TRY(write_id_maps(pid, ids, ids.first));
    const auto user_namespace = TRY(open_at(AT_FDCWD, format("/proc/{}/ns/user", pid), O_RDONLY));
    TRY(detached_copy(folder, ".", 0, user_namespace.get()));
    return {};
  };
  return try_in_child(CLONE_NEWUSER, copy_mapped, [] { return Result<>{}; });
}

Result<> try_seccomp(const SeccompFilter& filter) {
  return try_in_child(CLONE_NEWUSER, nothing_to_do, [&] { return filter.load(); });
}

Result<> try_mounts(const IdScheme& ids) {
  return try_as_sandbox(ids, []() -> Result<> {
    TRY(mount_new("proc", "root", MS_NOSUID | MS_NODEV | MS_NOEXEC));
    TRY(mount_new("devpts", "dev/pts", 0, "newinstance"));
    return mount_new("tmpfs", "dev/shm", 0);
  });
}

Result<> try_overlay(const IdScheme& ids) {
  return try_as_sandbox(ids, []() -> Result<> {
    TRY(mount_new("tmpfs", "machine", 0));
    for (const char* name : {"machine/a", "machine/b"}) TRY(make_directory(AT_FDCWD, name));
    return mount_new("overlay", "root", 0, "userxattr,lowerdir=machine/a:machine/b");
  });
}

std::string how_to_allow_namespaces() {
  if (setting_is("user/max_user_namespaces", "0")) {
    return "user namespaces are turned off: run `sudo sysctl user.max_user_namespaces=65536`";
  }
  if (::geteuid() != 0 && setting_is("kernel/unprivileged_userns_clone", "0")) {
    return "user namespaces are kept for root: run `sudo sysctl "
           "kernel.unprivileged_userns_clone=1`";
  }
  if (::geteuid() != 0 && setting_is("kernel/apparmor_restrict_unprivileged_userns", "1")) {
    const auto program = read_link(AT_FDCWD, "/proc/self/exe").value_or("berth-launcher");
    return format(
        "AppArmor forbids user namespaces: put `abi <abi/4.0>, profile berth-launcher \"{}\" "
        "flags=(unconfined) {{ userns, }}` in /etc/apparmor.d/berth-launcher, and run `sudo "
        "apparmor_parser -r /etc/apparmor.d/berth-launcher`",
        program);
  }
  if (exists(AT_FDCWD, "/.dockerenv") || exists(AT_FDCWD, "/run/.containerenv") ||
      ::prctl(PR_GET_SECCOMP) != 0) {
    return "berthd is inside a container or a seccomp filter: run the container with --privileged, "
           "or run berthd on the host";
  }
  return "run berthd as root, outside any chroot, on Linux 5.12 or later with user namespaces";
}

}  // namespace berth::launcher
