// Preloaded into berthd, it numbers the calls that change files under BERTH_HOME, and upsets one.
//
//   FAULT_TRACE      a file elsewhere, which gets a line for each call: its name and its path
//   FAULT_STEP       the number of the call to upset, from 1
//   FAULT            what happens in its place: EIO, ENOSPC, kill or power-cut
//   FAULT_DEVICE     the loop device that BERTH_HOME is on, the only one whose power may be cut
//   FAULT_UNSYNCED   syncs do nothing for paths in BERTH_HOME that begin with this
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define EXT4_IOC_SHUTDOWN _IOR('X', 125, uint32_t)
#define EXT4_GOING_FLAGS_NOLOGFLUSH 2

static const char* setting(const char* name) {
  const char* value = getenv(name);
  return value ? value : "";
}

static int is_fault(const char* name) {
  return strcmp(setting("FAULT"), name) == 0;
}

static int begins_with(const char* text, const char* start) {
  return strncmp(text, start, strlen(start)) == 0;
}

__attribute__((constructor)) static void spare_children(void) {
  unsetenv("LD_PRELOAD");
}

// Where `name` in `fd`, or `fd` itself, is within BERTH_HOME. NULL if it is outside.
static const char* locate(int fd, const char* name, char path[PATH_MAX]) {
  ssize_t size = 0;
  if (name[0] != '/') {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    size = readlink(link, path, PATH_MAX - 1);
    if (size < 0) return NULL;
  }
  snprintf(path + size, PATH_MAX - size, "%s%s", size && name[0] ? "/" : "", name);
  const char* home = setting("BERTH_HOME");
  if (!home[0] || !begins_with(path, home)) return NULL;
  const char* rest = path + strlen(home);
  if (rest[0] == '\0') return ".";
  return rest[0] == '/' ? rest + 1 : NULL;
}

// From here on nothing reaches the device, not even the journal.
static void cut_power(void) {
  const int home = open(setting("BERTH_HOME"), O_RDONLY | O_DIRECTORY);
  struct stat status;
  if (fstat(home, &status) != 0 || major(status.st_dev) != LOOP_MAJOR) abort();
  if (status.st_dev != strtoull(setting("FAULT_DEVICE"), NULL, 10)) abort();
  uint32_t flags = EXT4_GOING_FLAGS_NOLOGFLUSH;
  if (ioctl(home, EXT4_IOC_SHUTDOWN, &flags) != 0) abort();
}

static void trace(const char* call, const char* place) {
  const int file = open(setting("FAULT_TRACE"), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (dprintf(file, "%s %s\n", call, place) < 0) abort();
  close(file);
}

// Whether the call is to fail, with errno set.
static int fails(const char* call, int fd, const char* name) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  static long count;
  char path[PATH_MAX];
  const char* place = locate(fd, name, path);
  if (!place) return 0;

  pthread_mutex_lock(&turn);
  trace(call, place);
  const int is_chosen = ++count == atol(setting("FAULT_STEP"));
  if (is_chosen && is_fault("power-cut")) cut_power();
  if (is_chosen && (is_fault("power-cut") || is_fault("kill"))) raise(SIGKILL);
  pthread_mutex_unlock(&turn);
  if (is_chosen) errno = is_fault("ENOSPC") ? ENOSPC : EIO;
  return is_chosen;
}

static int sync_unless_told(long number, int fd) {
  char path[PATH_MAX];
  const char* place = locate(fd, "", path);
  const char* unsynced = getenv("FAULT_UNSYNCED");
  return place && unsynced && begins_with(place, unsynced) ? 0 : syscall(number, fd);
}

ssize_t write(int fd, const void* bytes, size_t size) {
  return fails("write", fd, "") ? -1 : syscall(SYS_write, fd, bytes, size);
}

ssize_t pwrite64(int fd, const void* bytes, size_t size, off64_t offset) {
  return fails("pwrite", fd, "") ? -1 : syscall(SYS_pwrite64, fd, bytes, size, offset);
}

int fsync(int fd) {
  return fails("fsync", fd, "") ? -1 : sync_unless_told(SYS_fsync, fd);
}

int fdatasync(int fd) {
  return fails("fdatasync", fd, "") ? -1 : sync_unless_told(SYS_fdatasync, fd);
}

int ftruncate64(int fd, off64_t size) {
  return fails("ftruncate", fd, "") ? -1 : syscall(SYS_ftruncate, fd, size);
}

int ftruncate(int fd, off_t size) {
  return ftruncate64(fd, size);
}

int renameat(int from_dir, const char* from, int to_dir, const char* to) {
  return fails("rename", to_dir, to) ? -1 : syscall(SYS_renameat2, from_dir, from, to_dir, to, 0);
}

int mkdirat(int dir, const char* name, mode_t mode) {
  return fails("mkdir", dir, name) ? -1 : syscall(SYS_mkdirat, dir, name, mode);
}

int unlinkat(int dir, const char* name, int flags) {
  return fails("unlink", dir, name) ? -1 : syscall(SYS_unlinkat, dir, name, flags);
}

int unlink(const char* path) {
  return unlinkat(AT_FDCWD, path, 0);
}
