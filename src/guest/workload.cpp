#include "guest/workload.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/capabilities.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace berth::guest {
namespace {

// A filter cannot see clone3's flags. The guest needs the call, for CLONE_INTO_CGROUP; the workload
// is told that there is none, and its libc falls back on clone.
bool deny_clone3() noexcept {
  std::array<sock_filter, 4> filter{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{filter.size(), filter.data()};
  return ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

// With no memory cgroup of its own, the workload should at least be killed before the guest.
void volunteer_for_oom_killer() noexcept {
  const UniqueFd score(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  if (score) ignore(::write(score.get(), "1000", 4));
}

// What root keeps, for a file job; a program that it runs gets the same from the kernel.
CapabilitySet bounding_set() noexcept {
  CapabilitySet set = 0;
  for (int capability = 0; capability <= CAP_LAST_CAP; ++capability) {
    if (::prctl(PR_CAPBSET_READ, capability) == 1) set |= capability_set({capability});
  }
  return set;
}

}  // namespace

Result<Account> admit_user(const Options& options, const std::string& user) {
  if (user.empty()) {
    Account own = find_account(std::to_string(::geteuid())).value_or(Account{});
    own.uid = ::geteuid();
    return own;
  }
  Account account = TRY(find_account(user));
  if (!options.switch_users) {
    if (account.uid == ::geteuid()) return account;
    return fail(Errc::unsupported,
                "cannot run as {}: this sandbox has only one user, as its notes explain; leave "
                "`user` out",
                quote(user));
  }
  if (account.uid == 0 && !options.allow_root) {
    return fail(Errc::forbidden,
                "cannot run as root in a sandbox with a read-only root; create one with "
                "`rootfs: writable` (--rootfs writable)");
  }
  return account;
}

pid_t fork_workload(const Options& options) noexcept {
  if (options.cgroup_fd < 0) return ::fork();
  clone_args arguments{.flags = CLONE_INTO_CGROUP | CLONE_NEWCGROUP,
                       .exit_signal = SIGCHLD,
                       .cgroup = static_cast<std::uint64_t>(options.cgroup_fd)};
  return static_cast<pid_t>(::syscall(SYS_clone3, &arguments, sizeof arguments));
}

bool enter_limits(const Options& options) noexcept {
  // "0" in `tasks` moves only the calling thread, which the kernel does without its global lock.
  for (const int tasks : options.join_fds) {
    if (::write(tasks, "0", 1) != 1) return false;
  }
  if (options.oom_fd < 0) volunteer_for_oom_killer();
  if (options.max_processes > 0) {
    const auto count = static_cast<rlim_t>(options.max_processes);
    const rlimit limit{count, count};
    ::setrlimit(RLIMIT_NPROC, &limit);  // Fails only if the limit is lower already.
  }
  return options.cgroup_fd < 0 || deny_clone3();
}

bool become_user(const Options& options, const Account& account) noexcept {
  if (!options.switch_users) return options.cgroup_fd < 0 || set_capabilities(0);
  // Raw calls: libc's wrappers would try to apply them to threads, which a vfork child must not.
  return ::syscall(SYS_setgroups, account.groups.size(), account.groups.data()) == 0 &&
         ::syscall(SYS_setresgid, account.gid, account.gid, account.gid) == 0 &&
         ::syscall(SYS_setresuid, account.uid, account.uid, account.uid) == 0 &&
         set_capabilities(account.uid == 0 ? bounding_set() : 0);
}

std::uint64_t out_of_memory_kills(const Options& options) {
  std::array<char, 512> buffer{};
  const ssize_t size = ::pread(options.oom_fd, buffer.data(), buffer.size(), 0);
  if (size < 0) return 0;
  constexpr std::string_view key = "oom_kill ";
  for (const auto line : split({buffer.data(), static_cast<std::size_t>(size)}, '\n')) {
    if (line.starts_with(key))
      return parse_number<std::uint64_t>(line.substr(key.size())).value_or(0);
  }
  return 0;
}

}  // namespace berth::guest
