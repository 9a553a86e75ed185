#include "guest/line.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <optional>

#include "base/unix_socket.hpp"
#include "guest/zero_copy.hpp"

namespace berth::guest {
namespace {

constexpr std::size_t read_size = 4 * wire::max_line_packet;

// Nothing at the end of the stream.
std::optional<std::string_view> read_waiting(int fd, std::string& buffer) {
  const ssize_t count = ::read(fd, buffer.data(), buffer.size());
  if (count > 0) return std::string_view(buffer).substr(0, count);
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

Line::Line(int input, int output, std::function<void(UniqueFd)> on_open)
    : input_(input), output_(output), on_open_(std::move(on_open)), scratch_(read_size, '\0') {
  for (const int fd : {input, output}) {
    ignore(set_nonblocking(fd));
    widen_pipe(fd);
  }
}

void Line::watch(PollSet& set) {
  if (for_socket_.empty()) {
    set.watch(input_, POLLIN, [this] { read_line(); });
  } else {
    set.watch(socket_.get(), POLLOUT, [this] { write_socket(); });
  }
  if (for_line_.empty()) {
    set.watch(socket_.get(), POLLIN, [this] { read_socket(); });
  } else {
    set.watch(output_, POLLOUT, [this] { write_line(); });
  }
}

void Line::read_line() {
  const auto bytes = read_waiting(input_, scratch_);
  if (!bytes) input_ = -1;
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
