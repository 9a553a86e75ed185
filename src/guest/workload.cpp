#include "guest/workload.hpp"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/capabilities.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"
#include "guest/file_owner.hpp"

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

// A non-dumpable child cannot open its own oom_score_adj, so it inherits one that is raised
// briefly.
pid_t fork_helper(const Options& options, const std::function<pid_t()>& fork) {
  if (options.oom_score_fd < 0) return fork();
  std::array<char, 16> usual{};
  const ssize_t size = ::pread(options.oom_score_fd, usual.data(), usual.size(), 0);
  if (size > 0) ignore(::write(options.oom_score_fd, "1000", 4));
  const pid_t pid = fork();
  const int error_number = errno;
  if (size > 0 && pid != 0) ignore(::write(options.oom_score_fd, usual.data(), size));
  errno = error_number;
  return pid;
}

pid_t fork_workload(const Options& options) noexcept {
  if (options.cgroup_fd < 0) return ::fork();
  clone_args arguments{.flags = CLONE_INTO_CGROUP | CLONE_NEWCGROUP,
                       .exit_signal = SIGCHLD,
                       .cgroup = static_cast<std::uint64_t>(options.cgroup_fd)};
  return static_cast<pid_t>(::syscall(SYS_clone3, &arguments, sizeof arguments));
}

bool enter_limits(const Options& options) noexcept {
  ::close(options.state_fd);  // Or a path through /proc/self/fd would lead into it.
  // "0" in `tasks` moves only the calling thread, which the kernel does without its global lock.
  for (const int tasks : options.join_fds) {
    if (::write(tasks, "0", 1) != 1) return false;
  }
  if (options.max_processes > 0) {
    const auto count = static_cast<rlim_t>(options.max_processes);
    const rlimit limit{count, count};
    ::setrlimit(RLIMIT_NPROC, &limit);  // Fails only if the limit is lower already.
  }
  return options.cgroup_fd < 0 || deny_clone3();
}

bool become_user(const Options& options, const Account& account) noexcept {
  const bool has_capabilities = options.cgroup_fd >= 0 || options.netfilter_fd >= 0;
  if (!options.switch_users) return !has_capabilities || set_capabilities(0);
  // Raw calls: libc's wrappers would try to apply them to threads, which a vfork child must not.
  return ::syscall(SYS_setgroups, account.groups.size(), account.groups.data()) == 0 &&
         ::syscall(SYS_setresgid, account.gid, account.gid, account.gid) == 0 &&
         ::syscall(SYS_setresuid, account.uid, account.uid, account.uid) == 0 &&
         set_capabilities(account.uid == 0 ? bounding_set() : 0);
}

bool become_root_for(const Options& options, const Account& account) noexcept {
  return become_user(options, Account{}) && make_files_as(account) &&
         set_capabilities(bounding_set());
}

bool OomLedger::claim(std::uint64_t count_at_start) {
  const std::uint64_t explained = std::max(claimed_, count_at_start);
  if (count() <= explained) return false;
  claimed_ = explained + 1;
  return true;
}

std::uint64_t OomLedger::count() const {
  std::array<char, 512> buffer{};
  const ssize_t size = ::pread(events_, buffer.data(), buffer.size(), 0);
  if (size < 0) return 0;
  constexpr std::string_view key = "oom_kill ";
  for (const auto line : split({buffer.data(), static_cast<std::size_t>(size)}, '\n')) {
    if (line.starts_with(key))
      return parse_number<std::uint64_t>(line.substr(key.size())).value_or(0);
  }
  return 0;
}

}  // namespace berth::guest
