#include "launcher/seccomp.hpp"

#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <seccomp.h>

#include "base/text.hpp"
#include "launcher/bpf.hpp"

namespace berth::launcher {
namespace {

using bpf::Code;
using bpf::if_any_bit;
using bpf::if_equal;
using bpf::load_argument;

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

constexpr std::uint32_t nesting_flags = CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWUTS;
constexpr std::uint32_t other_namespace_flags =
    CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWPID;

Code allow() {
  return bpf::verdict(SECCOMP_RET_ALLOW);
}

Code refuse(std::uint32_t error_number = ENOSYS) {
  return bpf::verdict(SECCOMP_RET_ERRNO | error_number);
}

Code allow_only(std::initializer_list<std::uint32_t> values) {
  Code code;
  for (const std::uint32_t value : values) code = code + if_equal(value, allow());
  return code + refuse();
}

// Not vsock, which no network namespace confines, nor the rare families that load kernel modules.
Code socket_rule() {
  // sudo, su and useradd give up unless they are told in just this way that there is no audit log.
  const Code netlink = load_argument(2) + if_equal(NETLINK_AUDIT, refuse(EPROTONOSUPPORT)) +
                       allow_only({NETLINK_ROUTE, NETLINK_SOCK_DIAG, NETLINK_KOBJECT_UEVENT});
  return load_argument(0) + if_equal(AF_NETLINK, netlink) +
         allow_only({AF_UNIX, AF_INET, AF_INET6});
}

}  // namespace

// libseccomp's own program is over twice as long, and the kernel compiles it for each sandbox.
SeccompFilter SeccompFilter::compile(bool allow_clone3, Nesting nesting) {
  std::map<int, Code> rules;
  const auto rule = [&](std::string_view names, const Code& code) {
    for (const std::string_view name : split(names, ' ')) {
      const int number = ::seccomp_syscall_resolve_name(std::string(name).c_str());
      if (number >= 0) rules[number] = code;
    }
  };
  const bool nests = nesting == Nesting::allowed;
  const std::uint32_t namespace_flags = other_namespace_flags | (nests ? 0 : nesting_flags);

  rule(allowed, allow());
  rule(not_permitted, refuse(EPERM));
  rule(for_nesting, nests ? allow() : refuse(EPERM));
  rule("clone unshare", load_argument(0) + if_any_bit(namespace_flags, refuse(EPERM)) + allow());
  rule("clone3", allow_clone3 ? allow() : refuse());
  rule("socket", socket_rule());
  rule("socketpair", load_argument(0) + allow_only({AF_UNIX}));
  rule("personality", load_argument(0) + allow_only({PER_LINUX, ADDR_NO_RANDOMIZE, UINT32_MAX}));
  // Any process but the guest, which a workload of the same uid could otherwise starve.
  rule("prlimit64", load_argument(0) + if_equal(1, refuse()) + allow());

  SeccompFilter filter;
  filter.program_ = bpf::by_call(::seccomp_arch_native(), rules, refuse()).instructions;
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
