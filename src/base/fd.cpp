#include "base/fd.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>

#include <climits>

#include "base/units.hpp"

namespace berth {
namespace {

bool should_retry(int fd, short awaited) {
  if (errno != EAGAIN) return errno == EINTR;
  pollfd entry{.fd = fd, .events = awaited};
  return ::poll(&entry, 1, -1) >= 0 || errno == EINTR;
}

void close_from(int first) noexcept {
  if (::close_range(first, INT_MAX, 0) == 0) return;  // gVisor refuses a higher number.
  rlimit limit{};  // Kernels before 5.9, and some container runtimes, lack close_range.
  ::getrlimit(RLIMIT_NOFILE, &limit);
  for (rlim_t fd = first; fd < limit.rlim_cur; ++fd) ::close(static_cast<int>(fd));
}

}  // namespace

void UniqueFd::reset(int fd) noexcept {
  const int error_number = errno;  // Cleaning up must not hide why a call failed.
  if (fd_ >= 0) ::close(fd_);
  fd_ = fd;
  errno = error_number;
}

Result<Pipe> make_pipe() {
  std::array<int, 2> ends{};
  TRY(check(::pipe2(ends.data(), O_CLOEXEC), "make a pipe"));
  return Pipe{UniqueFd(ends[0]), UniqueFd(ends[1])};
}

bool widen_pipe(int pipe) {
  return std::cmp_greater_equal(::fcntl(pipe, F_GETPIPE_SZ), mib) ||
         ::fcntl(pipe, F_SETPIPE_SZ, mib) > 0;
}

std::size_t bytes_waiting(int fd) {
  int count = 0;
  ::ioctl(fd, FIONREAD, &count);
  return count;
}

Result<> set_nonblocking(int fd) {
  TRY(check(::fcntl(fd, F_SETFL, O_NONBLOCK), "make a descriptor non-blocking"));
  return {};
}

Result<std::size_t> read_some(int fd, std::span<char> buffer) {
  for (;;) {
    const ssize_t count = ::read(fd, buffer.data(), buffer.size());
    if (count >= 0) return count;
    if (!should_retry(fd, POLLIN)) return fail_errno("read");
  }
}

Result<std::string> read_all(int fd, std::size_t limit) {
  std::string content;
  std::array<char, 4 * kib> block{};
  while (const std::size_t count = TRY(read_some(fd, block))) {
    if (content.size() + count > limit) {
      return fail(Errc::too_large, "it is longer than the limit of {} bytes", limit);
    }
    content.append(block.data(), count);
  }
  return content;
}

Result<> write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(fd, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (!should_retry(fd, POLLOUT)) {
      return fail_errno("write");
    }
  }
  return {};
}

bool keep_only(std::span<int> fds) noexcept {
  const int count = static_cast<int>(fds.size());
  for (int& fd : fds) {
    if (fd < count) fd = ::fcntl(fd, F_DUPFD, count);  // Out of the way of the final numbers.
    if (fd < 0) return false;
  }
  for (int number = 0; number < count; ++number) {
    if (::dup2(fds[number], number) < 0) return false;
  }
  close_from(count);
  return true;
}

std::string path_of(int fd) {
  return "/proc/self/fd/" + std::to_string(fd);
}

}  // namespace berth
