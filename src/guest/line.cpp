#include "guest/line.hpp"

#include <sys/epoll.h>

#include "guest/relay.hpp"
#include "guest/zero_copy.hpp"

namespace berth::guest {

Line::Line(int input, int output, bool is_port, std::function<void(UniqueFd)> on_open)
    : input_(input),
      output_(output),
      on_open_(std::move(on_open)),
      scratch_(relay_read_size, '\0') {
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
  auto ends = make_relay_pair();
  if (!ends) return;
  id_ = id;
  socket_ = std::move(ends->first);
  for_line_ += wire::line_opening(id_);
  on_open_(std::move(ends->second));
}

void Line::close() {
  if (socket_) for_line_ += wire::line_closing(id_);
  socket_.reset();
  for_socket_.clear();
}

}  // namespace berth::guest
