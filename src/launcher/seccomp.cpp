#include "launcher/seccomp.hpp"

#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include <seccomp.h>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace berth::launcher {
namespace {

// What ordinary programs need. A name that this architecture lacks is passed over.
constexpr std::string_view allowed =
    // Files and folders.
    "access chdir chmod chown chroot close close_range copy_file_range creat dup dup2 dup3 "
    "faccessat faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat "
    "fcntl fdatasync flock fstat fstatfs fsync ftruncate futimesat getcwd getdents getdents64 "
    "ioctl lchown link linkat lseek lstat mkdir mkdirat mknod mknodat newfstatat open openat "
    "openat2 pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink "
    "readlinkat readv rename renameat renameat2 rmdir sendfile splice stat statfs statx symlink "
    "symlinkat sync sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat "
    "utimes vmsplice write writev "
    "fgetxattr flistxattr fremovexattr fsetxattr getxattr lgetxattr listxattr llistxattr "
    "lremovexattr lsetxattr removexattr setxattr "
    // Waiting and watching.
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "futex futex_requeue futex_wait futex_waitv futex_wake inotify_add_watch inotify_init "
    "inotify_init1 inotify_rm_watch io_cancel io_destroy io_getevents io_pgetevents io_setup "
    "io_submit pause poll ppoll pselect6 select "
    // Memory.
    "brk get_mempolicy madvise map_shadow_stack mbind membarrier memfd_create mincore mlock mlock2 "
    "mlockall mmap mprotect mremap msync munlock munlockall munmap pkey_alloc pkey_free "
    "pkey_mprotect set_mempolicy "
    // Processes and threads, debuggers included.
    "arch_prctl execve execveat exit exit_group fork get_robust_list getcpu getpgid getpgrp getpid "
    "getppid getpriority getrlimit getrusage getsid gettid ioprio_get ioprio_set pidfd_open prctl "
    "process_vm_readv process_vm_writev ptrace restart_syscall rseq sched_get_priority_max "
    "sched_get_priority_min sched_getaffinity sched_getattr sched_getparam sched_getscheduler "
    "sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam sched_setscheduler "
    "sched_yield set_robust_list set_tid_address setpgid setpriority setrlimit setsid vfork wait4 "
    "waitid "
    // Identity, and programs that confine themselves further.
    "capget capset getegid geteuid getgid getgroups getresgid getresuid getuid setfsgid setfsuid "
    "setgid setgroups setregid setresgid setresuid setreuid setuid "
    "landlock_add_rule landlock_create_ruleset landlock_restrict_self seccomp "
    // Signals.
    "kill pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn "
    "rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack signalfd signalfd4 tgkill tkill "
    // Time, and facts about the machine.
    "alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday nanosleep setitimer "
    "time timer_create timer_delete timer_getoverrun timer_gettime timer_settime timerfd_create "
    "timerfd_gettime timerfd_settime times getrandom sysinfo uname "
    // Sockets, and messages between processes.
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg "
    "recvmsg sendmmsg sendmsg sendto setsockopt shutdown "
    "mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv "
    "msgsnd semctl semget semop semtimedop shmat shmctl shmdt shmget";

// Everything else fails with ENOSYS, on which programs fall back on an older call. These have no
// older form, and "not permitted" is the truer answer.
constexpr std::string_view not_permitted =
    "acct add_key bpf clock_settime delete_module finit_module init_module kexec_load keyctl "
    "open_by_handle_at perf_event_open reboot request_key setdomainname setns settimeofday swapoff "
    "swapon syslog userfaultfd";

// These need CAP_SYS_ADMIN, which a workload has only in a user namespace that it has made.
constexpr std::string_view for_nesting = "mount pivot_root sethostname umount2";

constexpr std::uint64_t nesting_flags = CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWUTS;
constexpr std::uint64_t other_namespace_flags =
    CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWPID;

class Rules {
 public:
  Rules() { ::seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2); }

  void add(std::uint32_t action, std::string_view name,
           std::initializer_list<scmp_arg_cmp> conditions = {}) {
    const int number = ::seccomp_syscall_resolve_name(std::string(name).c_str());
    if (number < 0) return;
    const int status =
        ::seccomp_rule_add_array(context_.get(), action, number,
                                 static_cast<unsigned>(conditions.size()), conditions.begin());
    if (status != 0) error_number_ = -status;
  }

  Result<std::string> to_bpf() {
    if (error_number_ != 0) return fail_system(error_number_, "add a seccomp rule");
    const auto file = TRY(own(::memfd_create("seccomp", MFD_CLOEXEC), "make a memory file"));
    const int status = ::seccomp_export_bpf(context_.get(), file.get());
    if (status != 0) return fail_system(-status, "compile the seccomp filter");
    ::lseek(file.get(), 0, SEEK_SET);
    return read_all(file.get(), mib);
  }

 private:
  std::unique_ptr<void, decltype(&::seccomp_release)> context_{
      ::seccomp_init(SCMP_ACT_ERRNO(ENOSYS)), ::seccomp_release};
  int error_number_ = 0;
};

// The kernel reads only the low half of an int argument, so the filter must too.
scmp_arg_cmp int_is(unsigned argument, std::uint32_t value) {
  return {argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value};
}

void add_namespace_rules(Rules& rules, Nesting nesting) {
  const bool nests = nesting == Nesting::allowed;
  for (const auto name : split(for_nesting, ' ')) {
    rules.add(nests ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(EPERM), name);
  }
  const std::uint64_t namespace_flags = other_namespace_flags | (nests ? 0 : nesting_flags);
  for (const char* name : {"clone", "unshare"}) {
    rules.add(SCMP_ACT_ALLOW, name, {{0, SCMP_CMP_MASKED_EQ, namespace_flags, 0}});
    for (std::uint64_t flag = 1; flag <= namespace_flags; flag <<= 1) {
      if ((flag & namespace_flags) == 0) continue;
      rules.add(SCMP_ACT_ERRNO(EPERM), name, {{0, SCMP_CMP_MASKED_EQ, flag, flag}});
    }
  }
}

// Not vsock, which no network namespace confines, nor the rare families that load kernel modules.
void add_socket_rules(Rules& rules) {
  for (const int family : {AF_UNIX, AF_INET, AF_INET6}) {
    rules.add(SCMP_ACT_ALLOW, "socket", {int_is(0, family)});
  }
  rules.add(SCMP_ACT_ALLOW, "socketpair", {int_is(0, AF_UNIX)});
  for (const int protocol : {NETLINK_ROUTE, NETLINK_SOCK_DIAG, NETLINK_KOBJECT_UEVENT}) {
    rules.add(SCMP_ACT_ALLOW, "socket", {int_is(0, AF_NETLINK), int_is(2, protocol)});
  }
  // sudo, su and useradd give up unless they are told in just this way that there is no audit log.
  rules.add(SCMP_ACT_ERRNO(EPROTONOSUPPORT), "socket",
            {int_is(0, AF_NETLINK), int_is(2, NETLINK_AUDIT)});
}

void add_process_rules(Rules& rules) {
  for (const std::uint32_t persona : {0U, unsigned{ADDR_NO_RANDOMIZE}, UINT32_MAX}) {
    rules.add(SCMP_ACT_ALLOW, "personality", {int_is(0, persona)});
  }
  // Any process but the guest, which a workload of the same uid could otherwise starve.
  rules.add(SCMP_ACT_ALLOW, "prlimit64", {int_is(0, 0)});
  for (std::uint64_t bit = 2; bit <= 1U << 22; bit <<= 1) {
    rules.add(SCMP_ACT_ALLOW, "prlimit64", {{0, SCMP_CMP_MASKED_EQ, bit, bit}});
  }
}

}  // namespace

Result<SeccompFilter> SeccompFilter::compile(bool allow_clone3, Nesting nesting) {
  Rules rules;
  for (const auto name : split(allowed, ' ')) rules.add(SCMP_ACT_ALLOW, name);
  for (const auto name : split(not_permitted, ' ')) rules.add(SCMP_ACT_ERRNO(EPERM), name);
  if (allow_clone3) rules.add(SCMP_ACT_ALLOW, "clone3");
  add_namespace_rules(rules, nesting);
  add_socket_rules(rules);
  add_process_rules(rules);

  const std::string bytes = TRY(rules.to_bpf());
  SeccompFilter filter;
  filter.program_.resize(bytes.size() / sizeof(sock_filter));
  std::memcpy(filter.program_.data(), bytes.data(), bytes.size());
  return filter;
}

Result<> SeccompFilter::load() const {
  const sock_fprog program{static_cast<unsigned short>(program_.size()),
                           const_cast<sock_filter*>(program_.data())};
  TRY(check(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program),
            "load the seccomp filter"));
  return {};
}

}  // namespace berth::launcher
