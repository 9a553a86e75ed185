#include "guest/relay.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/unix_socket.hpp"

namespace berth::guest {

std::optional<std::string_view> read_waiting(int fd, std::string& buffer) {
  constexpr ssize_t page_size = 4 * kib;
  std::size_t size = 0;
  ssize_t count = 0;
  do {  // A port gives one page at a time.
    count = ::read(fd, buffer.data() + size, buffer.size() - size);
    size += std::max<ssize_t>(count, 0);
  } while (count == page_size && size < buffer.size());
  if (size > 0) return std::string_view(buffer).substr(0, size);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return "";
  return std::nullopt;
}

void write_what_fits(int fd, std::string& bytes) {
  if (bytes.empty()) return;
  const ssize_t count = ::write(fd, bytes.data(), bytes.size());
  if (count >= 0) {
    bytes.erase(0, count);
  } else if (errno != EAGAIN && errno != EINTR) {
    bytes.clear();
  }
}

Result<std::pair<UniqueFd, UniqueFd>> make_relay_pair() {
  std::array<int, 2> ends{};
  TRY(check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
            "make a socket"));
  widen_send_buffer(ends[0]);
  return std::pair{UniqueFd(ends[0]), UniqueFd(ends[1])};
}

}  // namespace berth::guest
