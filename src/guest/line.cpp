#include "guest/line.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/unix_socket.hpp"
#include "guest/zero_copy.hpp"

namespace berth::guest {
namespace {

constexpr std::size_t read_size = 4 * wire::max_line_packet;
constexpr ssize_t page_size = 4 * kib;

// Nothing at the end of the stream.
std::optional<std::string_view> read_waiting(int fd, std::string& buffer) {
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

// Drops the bytes if nobody will ever take them.
void write_what_fits(int fd, std::string& bytes) {
  if (bytes.empty()) return;
  const ssize_t count = ::write(fd, bytes.data(), bytes.size());
  if (count >= 0) {
    bytes.erase(0, count);
  } else if (errno != EAGAIN && errno != EINTR) {
    bytes.clear();
  }
}

}  // namespace

Line::Line(int input, int output, bool is_port, std::function<void(UniqueFd)> on_open)
    : input_(input), output_(output), on_open_(std::move(on_open)), scratch_(read_size, '\0') {
  for (const int fd : {input, output}) {
    ignore(set_nonblocking(fd));
    widen_pipe(fd);
  }
  if (!is_port) return;
  port_changes_.reset(::epoll_create1(EPOLL_CLOEXEC));
  epoll_event change{.events = EPOLLIN | EPOLLOUT | EPOLLET};
  ::epoll_ctl(port_changes_.get(), EPOLL_CTL_ADD, input, &change);
}

void Line::check_port() {
  epoll_event change{};
  ::epoll_wait(port_changes_.get(), &change, 1, 0);
  pollfd port{.fd = input_};
  is_hung_up_ = ::poll(&port, 1, 0) == 1;
  if (!is_hung_up_) return;
  close();
  for_line_.clear();
}

void Line::watch(PollSet& set) {
  if (is_hung_up_) {
    set.watch(port_changes_.get(), POLLIN, [this] { check_port(); });
    return;
  }
  if (for_socket_.empty()) {
    set.watch(input_, POLLIN, [this] { read_line(); });
  } else {
    set.watch(socket_.get(), POLLOUT, [this] { write_socket(); });
  }
  if (for_line_.empty()) {
    set.watch(socket_.get(), POLLIN, [this] { read_socket(); });
  } else {
    set.watch(output_, POLLOUT, [this] {
      const std::size_t waiting = for_line_.size();
      write_line();
      if (port_changes_ && for_line_.size() == waiting) check_port();
    });
  }
}

void Line::read_line() {
  const auto bytes = read_waiting(input_, scratch_);
  if (!bytes && !port_changes_) input_ = -1;
  if (!bytes && port_changes_) check_port();
  reader_.add(bytes.value_or(""));
  while (const auto event = reader_.next()) {
    using enum wire::LineReader::Event::Kind;
    if (event->kind == opened) open(event->bytes);
    if (event->kind == data && socket_) for_socket_ += event->bytes;
    if (event->kind == closed) close();
  }
  write_socket();
}

void Line::read_socket() {
  if (const auto bytes = read_waiting(socket_.get(), scratch_)) {
    wire::append_line_packets(for_line_, id_, *bytes);
  } else {
    close();
  }
  write_line();
}

void Line::write_line() {
  write_what_fits(output_, for_line_);
}

void Line::write_socket() {
  write_what_fits(socket_.get(), for_socket_);
}

void Line::open(std::string_view id) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    return;
  id_ = id;
  socket_.reset(ends[0]);
  widen_send_buffer(socket_.get());
  for_line_ += wire::line_opening(id_);
  on_open_(UniqueFd(ends[1]));
}

void Line::close() {
  if (socket_) for_line_ += wire::line_closing(id_);
  socket_.reset();
  for_socket_.clear();
}

}  // namespace berth::guest
