#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace berth {

// The one owner of a descriptor. A plain int only borrows.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(other.release()) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    reset(other.release());
    return *this;
  }
  ~UniqueFd() { reset(); }

  [[nodiscard]] int get() const { return fd_; }
  [[nodiscard]] int release() noexcept { return std::exchange(fd_, -1); }
  void reset(int fd = -1) noexcept;
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// Takes the descriptor that a system call returned, or fails if there is none.
template <typename... Arguments>
Result<UniqueFd> own(long fd, fmt::format_string<Arguments...> action, Arguments&&... arguments) {
  if (fd < 0) return fail_errno(action, std::forward<Arguments>(arguments)...);
  return UniqueFd(static_cast<int>(fd));
}

struct Pipe {
  UniqueFd read;
  UniqueFd write;
};
Result<Pipe> make_pipe();

// Gives a pipe more room, so that bulk data needs fewer turns. False if the kernel will not.
bool widen_pipe(int pipe);

// How many bytes can be read from a pipe or socket without waiting.
std::size_t bytes_waiting(int fd);

Result<> set_nonblocking(int fd);

// These block, also on a descriptor that someone else made non-blocking. Reading 0 bytes is the
// end.
Result<std::size_t> read_some(int fd, std::span<char> buffer);
Result<std::string> read_all(int fd, std::size_t limit);
Result<> write_all(int fd, std::string_view bytes);

// Renumbers `fds` as 0, 1, 2 and so on, inheritable, and closes every other descriptor. For a new
// child, which never returns to the code that owned the others. Does not allocate.
[[nodiscard]] bool keep_only(std::span<int> fds) noexcept;

// A name by which the open file can be reached again.
std::string path_of(int fd);

}  // namespace berth
