#include "launcher/confine.hpp"

#include <grp.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/accounts.hpp"
#include "base/capabilities.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/unix_socket.hpp"
#include "launcher/root.hpp"
#include "wire/codec.hpp"

namespace berth::launcher {
namespace {

// What root has in a Docker container. They reach only as far as the sandbox's user namespace.
constexpr CapabilitySet root_capabilities =
    capability_set({CAP_AUDIT_WRITE, CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_KILL,
                    CAP_MKNOD, CAP_NET_BIND_SERVICE, CAP_NET_RAW, CAP_SETFCAP, CAP_SETGID,
                    CAP_SETPCAP, CAP_SETUID, CAP_SYS_CHROOT});

[[noreturn]] void give_up(int reply, const Error& error) {
  // If the gate just closed, the launcher reports why.
  if (error.code != Errc::disconnected) ignore(send_packet(reply, wire::encode(Reply{error})));
  ::_exit(EXIT_FAILURE);
}

// The guest's descriptors and the command line that names them.
class GuestInvocation {
 public:
  GuestInvocation(const Request& request, int null) : fds_{null, null, null} {
    add("--id", request.id);
  }

  void add(const char* flag, std::string value) {
    argv_.emplace_back(flag);
    argv_.push_back(std::move(value));
  }

  int keep(int fd) {
    fds_.push_back(fd);
    return static_cast<int>(fds_.size()) - 1;
  }

  void pass(const char* flag, int fd) { add(flag, std::to_string(keep(fd))); }

  [[noreturn]] void exec(int program, int reply) {
    program = keep(program);
    const int new_reply = keep(reply);
    if (!keep_only(fds_)) give_up(reply, fail_errno("arrange descriptors").error());
    reply = new_reply;
    ::fcntl(program, F_SETFD, FD_CLOEXEC);
    ::fcntl(reply, F_SETFD, FD_CLOEXEC);
    std::array<char*, 1> no_environment{};
    ::execveat(program, "", c_strings(argv_).data(), no_environment.data(), AT_EMPTY_PATH);
    give_up(reply, fail_errno("run berth-guest").error());
  }

 private:
  std::vector<std::string> argv_{"berth-guest"};
  std::vector<int> fds_;
};

Result<> bring_up_loopback() {
  const auto socket = TRY(own(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket"));
  ifreq interface{.ifr_ifrn{.ifrn_name = "lo"}};
  interface.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  TRY(check(::ioctl(socket.get(), SIOCSIFFLAGS, &interface), "bring up the loopback interface"));
  return {};
}

// The descriptors are left open for the guest.
Result<> pass_v1_cgroups(const Host& host, const Request& request, GuestInvocation& guest) {
  for (const auto& parent : host.cgroups.parents) {
    const auto tasks = machine_cgroup(parent, request.id) + "/tasks";
    guest.pass("--join-fd", TRY(open_at(AT_FDCWD, tasks, O_WRONLY)).release());
  }
  return {};
}

// Opened through the sandbox's own mount, so that ".." from them leads nowhere else.
Result<> pass_cgroup_view(const Host& host, const Request& request, GuestInvocation& guest) {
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

// Like /dev/shm, System V segments outlast their processes and cannot be reclaimed. Older kernels
// do not let a sandbox's root set this.
void cap_shared_memory(const Limits& limits) {
  if (limits.memory_bytes == 0) return;
  const auto pages = limits.memory_bytes / 4 / ::getpagesize();
  ignore(write_setting(AT_FDCWD, "/proc/sys/kernel/shmall", std::to_string(pages)));
}

// The guest's own capabilities come to it as inheritable ones, so the bounding set, which caps what
// the workload can ever have, need not hold them.
Result<> drop_privileges(const Host& host, const Request& request, bool may_route) {
  CapabilitySet for_guest = may_route ? capability_set({CAP_NET_ADMIN}) : 0;
  if (host.ids.has_range()) {
    for_guest |= capability_set(
        {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_KILL, CAP_SETGID, CAP_SETUID});
  }
  if (host.cgroups.unified) for_guest |= capability_set({CAP_SYS_ADMIN});  // For CLONE_NEWCGROUP.
  const CapabilitySet bounding = request.has_root() ? root_capabilities : 0;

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
  return TRY(SeccompFilter::compile(host.cgroups.unified, Nesting::allowed)).load();
}

// The whole of a sandbox's confinement, in order. Returns only on failure.
Result<> confine_and_exec(const Host& host, const Request& request, const Stack& stack,
                          const GuestFds& fds, int id_lock, int gate) {
  TRY(check(::setsid(), "start a session"));
  // A limit of 1, unlike 0, also keeps a crash from the host's dump handler (core(5)'s pipe).
  const rlimit no_core_dumps{1, 1};
  ::setrlimit(RLIMIT_CORE, &no_core_dumps);
  TRY(isolate_network(!host.cgroups.unified));

  const auto null = TRY(open_at(AT_FDCWD, "dev/null", O_RDWR));
  GuestInvocation guest(request, null.get());
  guest.pass("--listen-fd", fds.listener);
  guest.pass("--secret-fd", fds.secret);
  if (id_lock >= 0) guest.keep(id_lock);
  // For the first grant of egress. Under the seccomp filter nothing can make another.
  const UniqueFd netfilter(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER));
  if (netfilter) guest.pass("--netfilter-fd", netfilter.get());
  if (host.ids.has_range()) guest.add("--users", request.has_root() ? "any" : "unprivileged");

  const Packet mounts = TRY(receive_packet(gate));
  TRY(become_guest_user(host.ids));
  cap_shared_memory(request.limits);
  if (!host.cgroups.unified) TRY(pass_v1_cgroups(host, request, guest));
  const UniqueFd state = TRY(enter_root(host, request, stack, mounts.fds));
  if (state) guest.pass("--state-fd", state.get());
  TRY(pass_cgroup_view(host, request, guest));
  TRY(hand_folders_to(request.user));
  TRY(drop_privileges(host, request, static_cast<bool>(netfilter)));
  TRY(load_filter(host, request));
  guest.exec(host.guest_program.get(), fds.reply);
}

}  // namespace

Result<> isolate_network(bool with_cgroup_namespace) {
  const int cgroup = with_cgroup_namespace ? CLONE_NEWCGROUP : 0;
  TRY(check(::unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | cgroup), "make namespaces"));
  TRY(check(::sethostname(hostname.data(), hostname.size()), "name the sandbox"));
  // Nobody else is on this network, so any user may serve on port 80.
  ignore(write_setting(AT_FDCWD, "/proc/sys/net/ipv4/ip_unprivileged_port_start", "0"));
  return bring_up_loopback();
}

Result<> become_guest_user(const IdScheme& ids) {
  const id_t id = ids.has_range() ? 0 : sandbox_uid;
  // A user with no subordinate ids is not allowed to shed their groups.
  if (::setgroups(0, nullptr) != 0 && ids.has_range()) return fail_errno("drop groups");
  TRY(check(::setresgid(id, id, id), "take the sandbox's group id"));
  TRY(check(::setresuid(id, id, id), "take the sandbox's user id"));
  return {};
}

void become_guest(const Host& host, const Request& request, const Stack& stack, const GuestFds& fds,
                  int id_lock, int gate) {
  give_up(fds.reply, confine_and_exec(host, request, stack, fds, id_lock, gate).error());
}

}  // namespace berth::launcher
