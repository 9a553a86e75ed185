#include "guest/door.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "guest/relay.hpp"

namespace berth::guest {
namespace {

constexpr std::size_t max_visitors = 64;
constexpr std::size_t longest_head = 16 * kib;

}  // namespace

Door::Door(UniqueFd listener, Handlers handlers)
    : listener_(std::move(listener)),
      handlers_(std::move(handlers)),
      scratch_(relay_read_size, '\0') {}

void Door::watch(PollSet& set) {
  std::erase_if(visitors_, [](const Visitor& visitor) { return !visitor.socket; });
  while (visitors_.size() > max_visitors) visitors_.pop_front();

  if (for_inside_.empty()) {
    set.watch(outside_.get(), POLLIN, [this] { read_outside(); });
  } else {
    set.watch(inside_.get(), POLLOUT, [this] { write_what_fits(inside_.get(), for_inside_); });
  }
  if (for_outside_.empty()) {
    set.watch(inside_.get(), POLLIN, [this] { read_inside(); });
  } else {
    set.watch(outside_.get(), POLLOUT, [this] { write_what_fits(outside_.get(), for_outside_); });
  }
  for (Visitor& visitor : visitors_)
    set.watch(visitor.socket.get(), POLLIN, [this, &visitor] { hear(visitor); });
  set.watch(listener_.get(), POLLIN, [this] { accept(); });
}

void Door::accept() {
  UniqueFd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (socket) hear(visitors_.emplace_back(std::move(socket)));
}

// A client sends nothing after its request until it has the answer.
void Door::hear(Visitor& visitor) {
  const auto bytes = read_waiting(visitor.socket.get(), scratch_);
  if (!bytes || visitor.head.size() + bytes->size() > longest_head) {
    visitor.socket.reset();
    return;
  }
  if (!visitor.head.append(*bytes).contains("\r\n\r\n")) return;

  UniqueFd socket = std::move(visitor.socket);
  const std::string_view key = wire::header_in(visitor.head, "Sec-WebSocket-Key");
  if (key.empty() || !handlers_.is_secret(wire::header_in(visitor.head, wire::secret_header))) {
    std::string refusal =
        "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    write_what_fits(socket.get(), refusal);
    return;
  }
  auto ends = make_relay_pair();
  if (!ends) return;
  close();
  const int on = 1;
  ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  outside_ = std::move(socket);
  inside_ = std::move(ends->first);
  for_outside_ = wire::websocket_acceptance(key);
  handlers_.on_open(std::move(ends->second));
}

void Door::read_outside() {
  const auto bytes = read_waiting(outside_.get(), scratch_);
  if (!bytes || !reader_.add(*bytes, for_inside_, for_outside_)) close();
  write_what_fits(inside_.get(), for_inside_);
}

void Door::read_inside() {
  const auto bytes = read_waiting(inside_.get(), scratch_);
  if (!bytes) close();
  wire::append_websocket_message(for_outside_, bytes.value_or(""));
  write_what_fits(outside_.get(), for_outside_);
}

void Door::close() {
  outside_.reset();
  inside_.reset();
  reader_ = {};
  for_outside_.clear();
  for_inside_.clear();
}

}  // namespace berth::guest
