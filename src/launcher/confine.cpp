#include "launcher/confine.hpp"

#include <grp.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/accounts.hpp"
#include "base/files.hpp"
#include "base/unix_socket.hpp"
#include "launcher/invocation.hpp"
#include "launcher/mounts.hpp"
#include "launcher/root.hpp"

namespace berth::launcher {
namespace {

// What root has in a Docker container. They reach only as far as the sandbox's user namespace.
constexpr CapabilitySet root_capabilities =
    capability_set({CAP_AUDIT_WRITE, CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_KILL,
                    CAP_MKNOD, CAP_NET_BIND_SERVICE, CAP_NET_RAW, CAP_SETFCAP, CAP_SETGID,
                    CAP_SETPCAP, CAP_SETUID, CAP_SYS_CHROOT});

// The descriptors are left open for the guest.
Result<> pass_v1_cgroups(const Host& host, const Request& request, Invocation& guest) {
  for (const auto& parent : host.cgroups.parents) {
    const auto tasks = machine_cgroup(parent, request.id) + "/tasks";
    guest.pass("--join-fd", TRY(open_at(AT_FDCWD, tasks, O_WRONLY)).release());
  }
  return {};
}

// Opened through the sandbox's own mount, so that ".." from them leads nowhere else.
Result<> pass_cgroup_view(const Host& host, const Request& request, Invocation& guest) {
  const CgroupLayout& cgroups = host.cgroups;
  if (cgroups.unified) {
    guest.pass("--cgroup-fd", TRY(open_directory(AT_FDCWD, "/sys/fs/cgroup")).release());
  }
  if (cgroups.has(Controller::memory)) {
    const std::string events = cgroups.unified ? "memory.events" : "memory/memory.oom_control";
    guest.pass("--oom-fd", TRY(open_at(AT_FDCWD, "/sys/fs/cgroup/" + events, O_RDONLY)).release());
  }
  if (!cgroups.has(Controller::pids) && request.limits.processes > 0) {
    guest.add("--max-processes", std::to_string(request.limits.processes));
  }
  return {};
}

Result<> drop_privileges(const Host& host, const Request& request, bool may_route) {
  CapabilitySet for_guest = may_route ? capability_set({CAP_NET_ADMIN}) : 0;
  if (host.ids.has_range()) for_guest |= capabilities_for_users;
  if (host.cgroups.unified) for_guest |= capability_set({CAP_SYS_ADMIN});  // For CLONE_NEWCGROUP.
  TRY(limit_capabilities(for_guest, request.has_root() ? root_capabilities : 0));
  for (const int capability : {CAP_NET_ADMIN, CAP_SYS_ADMIN}) {
    if (host.ids.has_range() || (for_guest & capability_set({capability})) == 0) continue;
    TRY(check(::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0),
              "keep a capability"));
  }
  if (!request.has_root()) {
    TRY(check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no-new-privileges"));
  }
  return {};
}

Result<> load_filter(const Host& host, const Request& request) {
  if (!request.is_workshop) return host.seccomp.load();
  return SeccompFilter::compile(host.cgroups.unified, Nesting::allowed).load();
}

Result<> set_apart(const Host& host) {
  TRY(check(::setsid(), "start a session"));
  // A limit of 1, unlike 0, also keeps a crash from the host's dump handler (core(5)'s pipe).
  const rlimit no_core_dumps{1, 1};
  ::setrlimit(RLIMIT_CORE, &no_core_dumps);
  return isolate_network(!host.cgroups.unified);
}

// The whole of a sandbox's confinement, in order. Returns only on failure.
Result<> confine_and_exec(const Host& host, const Request& request, const Stack& stack,
                          const GuestFds& fds, int id_lock, int gate) {
  TRY(set_apart(host));
  const auto null = TRY(open_at(AT_FDCWD, "dev/null", O_RDWR));
  Invocation guest({"berth-guest", "--id", request.id}, std::vector(3, null.get()));
  guest.pass("--listen-fd", fds.given[0].get());
  guest.pass("--secret-fd", fds.given[1].get());
  if (id_lock >= 0) guest.keep(id_lock);
  // For the first grant of egress. Under the seccomp filter nothing can make another.
  const UniqueFd netfilter(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER));
  if (netfilter) guest.pass("--netfilter-fd", netfilter.get());
  if (host.ids.has_range()) guest.add("--users", request.has_root() ? "any" : "unprivileged");

  const Packet mounts = TRY(receive_packet(gate));
  TRY(become_guest_user(host.ids));
  if (!host.cgroups.unified) TRY(pass_v1_cgroups(host, request, guest));
  const UniqueFd state = TRY(enter_root(host, request, stack, mounts.fds));
  if (state) guest.pass("--state-fd", state.get());
  TRY(pass_cgroup_view(host, request, guest));
  TRY(hand_folders_to(request.user));
  TRY(drop_privileges(host, request, static_cast<bool>(netfilter)));
  TRY(load_filter(host, request));
  guest.exec(host.guest_program.get(), fds.reply);
}

Result<> take_ids(id_t id) {
  TRY(check(::setresgid(id, id, id), "take the sandbox's group id"));
  TRY(check(::setresuid(id, id, id), "take the sandbox's user id"));
  return {};
}

// The same for a program of the host's, which has nothing to set up and so keeps still less.
Result<> confine_program(const Host& host, const Request& request, const GuestFds& fds, int id_lock,
                         int gate) {
  TRY(set_apart(host));
  std::signal(SIGCHLD, SIG_DFL);
  Invocation program(request.program, {});
  for (const UniqueFd& fd : fds.given) program.keep(fd.get());
  if (id_lock >= 0) program.keep(id_lock);

  const Packet mounts = TRY(receive_packet(gate));
  struct stat kvm{};
  const bool needs_groups =
      request.has_kvm && ::stat(staged_kvm, &kvm) == 0 && (kvm.st_mode & S_IWOTH) == 0;
  TRY(needs_groups ? take_ids(host.ids.has_range() ? 0 : sandbox_uid)
                   : become_guest_user(host.ids));
  for (const auto& parent : host.cgroups.parents) {
    if (!host.cgroups.unified)
      TRY(write_setting(AT_FDCWD, machine_cgroup(parent, request.id) + "/tasks", "0"));
  }
  TRY(enter_root(host, request, {}, mounts.fds));
  TRY(restrict_mounts("/", MOUNT_ATTR_RDONLY));
  const bool reads_all = !request.bases.empty() && host.ids.has_range();
  TRY(limit_capabilities(0, reads_all ? capability_set({CAP_DAC_READ_SEARCH}) : 0));
  TRY(check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set no-new-privileges"));
  TRY(SeccompFilter::compile(false).load());
  program.exec(TRY(open_at(AT_FDCWD, request.program.front(), O_PATH)).get(), fds.reply);
}

}  // namespace

Result<> isolate_network(bool with_cgroup_namespace) {
  const int cgroup = with_cgroup_namespace ? CLONE_NEWCGROUP : 0;
  TRY(check(::unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | cgroup), "make namespaces"));
  return prepare_network();
}

Result<> become_guest_user(const IdScheme& ids) {
  const id_t id = ids.has_range() ? 0 : sandbox_uid;
  // A user with no subordinate ids is not allowed to shed their groups.
  if (::setgroups(0, nullptr) != 0 && ids.has_range()) return fail_errno("drop groups");
  return take_ids(id);
}

void become_guest(const Host& host, const Request& request, const Stack& stack, const GuestFds& fds,
                  int id_lock, int gate) {
  const Result<> ran = request.program.empty()
                           ? confine_and_exec(host, request, stack, fds, id_lock, gate)
                           : confine_program(host, request, fds, id_lock, gate);
  give_up(fds.reply, ran.error());
}

}  // namespace berth::launcher
