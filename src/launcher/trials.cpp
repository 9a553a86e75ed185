#include "launcher/trials.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <functional>

#include "base/defer.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "launcher/confine.hpp"
#include "launcher/mounts.hpp"

namespace berth::launcher {
namespace {

constexpr int sandbox_namespaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID;

// Gives the child a mount, if it is to have one.
using Outside = std::function<Result<UniqueFd>(pid_t child)>;
using Inside = std::function<Result<>()>;

Result<> run_inside(int gate, const Inside& inside) {
  const auto go = receive_packet(gate);
  if (!go) return {};
  if (!go->fds.empty()) TRY(attach(go->fds[0].get(), "machine"));
  return inside();
}

Result<> await_verdict(int gate, const Result<UniqueFd>& mount) {
  if (!mount) return Failure(mount.error());
  const std::array fds{mount->get()};
  TRY(send_packet(gate, "go", std::span(fds).first(*mount ? 1 : 0)));
  if (const auto report = receive_packet(gate)) return fail(Errc::unavailable, "{}", report->bytes);
  return {};
}

// Runs `outside` in this process, and then `inside` in a child with new namespaces.
Result<> try_in_child(int namespaces, const Outside& outside, const Inside& inside) {
  auto [ours, theirs] = TRY(make_packet_pair());
  const long pid = ::syscall(SYS_clone, namespaces | SIGCHLD, nullptr, nullptr, nullptr, nullptr);
  if (pid < 0) return fail_errno("make a user namespace");
  if (pid == 0) {
    ours.reset();
    const auto result = run_inside(theirs.get(), inside);
    if (!result) ignore(send_packet(theirs.get(), result.error().message));
    ::_exit(EXIT_SUCCESS);
  }
  theirs.reset();
  auto result = await_verdict(ours.get(), outside(static_cast<pid_t>(pid)));
  ours.reset();
  ignore(wait_for_child(static_cast<pid_t>(pid)));
  return result;
}

// The child is set up as a launch would, with `path` in `folder` as its machine's folder.
Result<> try_as_sandbox(const IdScheme& ids, int folder, const std::string& path,
                        const Inside& inside) {
  const auto provision = [&](pid_t pid) -> Result<UniqueFd> {
    TRY(write_id_maps(pid, ids, ids.first));
    if (path.empty()) return UniqueFd();
    return detached_copy(folder, path, 0, TRY(namespace_for_mounts(ids, pid)).get());
  };
  return try_in_child(sandbox_namespaces, provision, [&]() -> Result<> {
    TRY(become_guest_user(ids));
    return inside();
  });
}

Result<UniqueFd> nothing_to_do(pid_t /*child*/) {
  return UniqueFd();
}

bool setting_is(const std::string& name, std::string_view value) {
  return trim(read_file(AT_FDCWD, "/proc/sys/" + name).value_or("")) == value;
}

}  // namespace

Result<> try_namespaces() {
  return try_in_child(sandbox_namespaces, nothing_to_do, [] { return isolate_network(true); });
}

Result<> try_id_mapped_mount(const IdScheme& ids, int folder) {
  const auto copy_mapped = [&](pid_t pid) -> Result<UniqueFd> {
    TRY(write_id_maps(pid, ids, ids.first));
    TRY(detached_copy(folder, ".", 0, TRY(namespace_for_mounts(ids, pid)).get()));
    return UniqueFd();
  };
  return try_in_child(CLONE_NEWUSER, copy_mapped, [] { return Result<>{}; });
}

Result<> try_seccomp(const SeccompFilter& filter) {
  return try_in_child(CLONE_NEWUSER, nothing_to_do, [&] { return filter.load(); });
}

Result<> try_mounts(const IdScheme& ids) {
  return try_as_sandbox(ids, AT_FDCWD, "", []() -> Result<> {
    TRY(mount_new("proc", "root", MS_NOSUID | MS_NODEV | MS_NOEXEC));
    TRY(mount_new("devpts", "dev/pts", 0, "newinstance"));
    return mount_new("tmpfs", "dev/shm", 0);
  });
}

Result<> try_overlay(const IdScheme& ids, int folder) {
  const std::string name = "trial";
  TRY(remove_tree(folder, name));
  TRY(make_directory(folder, name));
  const Defer tidy([&] { ignore(remove_tree(folder, name)); });
  TRY(check(::fchownat(folder, name.c_str(), ids.on_disk(0), ids.on_disk(0), 0), "chown a folder"));
  return try_as_sandbox(ids, folder, name, []() -> Result<> {
    for (const char* layer : {"machine/lower", "machine/upper", "machine/work"})
      TRY(make_directory(AT_FDCWD, layer));
    // Volatile, or unmounting it would sync the whole file system.
    TRY(mount_new(
        "overlay", "root", 0,
        "userxattr,volatile,lowerdir=machine/lower,upperdir=machine/upper,workdir=machine/work"));
    return make_directory(AT_FDCWD, "root/written");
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
