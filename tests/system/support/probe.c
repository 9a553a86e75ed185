// Reports what a process can see and do. It is static, so it also runs in an empty image.
//
//   probe say WORD    prints the word
//   probe ids         prints the real and the effective user id
//   probe touch MIB   touches that much memory
//   probe spawn N     starts up to N idle children, prints how many, and waits to be killed
//   probe try CALL    makes a harmless system call and prints "ok" or the error's name
#define _GNU_SOURCE
#include <errno.h>
#include <linux/keyctl.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { longest_life_s = 120 };

static int is(const char* left, const char* right) {
  return strcmp(left, right) == 0;
}

static pid_t idle_child(void) {
  const pid_t child = fork();
  if (child == 0) _exit(sleep(longest_life_s));
  return child;
}

static long trace_child(void) {
  const pid_t child = idle_child();
  const long result = ptrace(PTRACE_SEIZE, child, 0, 0);
  const int error = errno;
  if (child > 0) kill(child, SIGKILL);
  errno = error;
  return result;
}

static long clone_with(long flags) {
  const long child = syscall(SYS_clone, flags | SIGCHLD, 0, 0, 0, 0);
  if (child == 0) _exit(0);
  return child;
}

// Calls that would change something get arguments that the kernel rejects, so any error but EPERM
// and ENOSYS shows that the call got past the filter.
static long attempt(const char* call) {
  if (is(call, "trace-child")) return trace_child();
  if (is(call, "trace-init")) return ptrace(PTRACE_SEIZE, 1, 0, 0);
  if (is(call, "clone")) return clone_with(0);
  if (is(call, "clone-user")) return clone_with(CLONE_NEWUSER);
  if (is(call, "clone3")) return syscall(SYS_clone3, NULL, 0);
  if (is(call, "unshare-files")) return unshare(CLONE_FILES);
  if (is(call, "unshare-user")) return unshare(CLONE_NEWUSER);
  if (is(call, "setns")) return setns(-1, 0);
  if (is(call, "mount")) return mount("none", "", "none", 0, NULL);
  if (is(call, "umount")) return umount("");
  if (is(call, "open_tree")) return syscall(SYS_open_tree, -1, "", 0);
  if (is(call, "keyctl")) return syscall(SYS_keyctl, KEYCTL_DESCRIBE, 0, NULL, 0);
  if (is(call, "add_key")) return syscall(SYS_add_key, NULL, NULL, NULL, 0, 0);
  if (is(call, "bpf")) return syscall(SYS_bpf, -1, NULL, 0);
  if (is(call, "perf_event_open")) return syscall(SYS_perf_event_open, NULL, 0, -1, -1, -1L);
  if (is(call, "io_uring_setup")) return syscall(SYS_io_uring_setup, 0, NULL);
  if (is(call, "userfaultfd")) return syscall(SYS_userfaultfd, -1);
  if (is(call, "socket-inet")) return socket(AF_INET, SOCK_STREAM, 0);
  if (is(call, "socket-vsock")) return socket(AF_VSOCK, SOCK_STREAM, 0);
  if (is(call, "socket-route")) return socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
  if (is(call, "socket-netfilter")) return socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);
  if (is(call, "pair-unix")) return socketpair(AF_UNIX, SOCK_STREAM, 0, (int[2]){0});
  if (is(call, "pair-inet")) return socketpair(AF_INET, SOCK_STREAM, 0, (int[2]){0});
  if (is(call, "personality-linux")) return personality(PER_LINUX);
  if (is(call, "personality-exec")) return personality(READ_IMPLIES_EXEC);
  if (is(call, "prlimit-self")) return syscall(SYS_prlimit64, (long)getpid(), 0, NULL, NULL);
  // The kernel reads only the low half of the process id.
  if (is(call, "prlimit-init")) return syscall(SYS_prlimit64, 1 + (1L << 32), 0, NULL, NULL);
  if (is(call, "bind-80")) {
    const struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(80)};
    return bind(socket(AF_INET, SOCK_STREAM, 0), (const void*)&address, sizeof address);
  }
  exit(2);
}

int main(int argc, char** argv) {
  if (argc == 2 && is(argv[1], "ids")) {
    printf("%d %d\n", getuid(), geteuid());
  } else if (argc != 3) {
    return 2;
  } else if (is(argv[1], "say")) {
    puts(argv[2]);
  } else if (is(argv[1], "touch")) {
    const size_t size = (size_t)atoi(argv[2]) << 20;
    volatile char* memory = malloc(size);
    for (size_t at = 0; at < size; at += 4096) memory[at] = 1;
  } else if (is(argv[1], "spawn")) {
    int count = 0;
    while (count < atoi(argv[2]) && idle_child() > 0) ++count;
    dprintf(STDOUT_FILENO, "%d children\n", count);
    sleep(longest_life_s);
  } else if (is(argv[1], "try")) {
    puts(attempt(argv[2]) < 0 ? strerrorname_np(errno) : "ok");
  } else {
    return 2;
  }
  return 0;
}
