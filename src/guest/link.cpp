#include "guest/link.hpp"

#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/text.hpp"
#include "base/unix_socket.hpp"

namespace berth::guest {
namespace {

constexpr std::size_t max_strangers = 16;
constexpr std::size_t worth_copying = 16 * kib;

iovec as_iovec(std::string_view bytes) {
  return {const_cast<char*>(bytes.data()), bytes.size()};
}

}  // namespace

Link::Link(UniqueFd listener, std::string secret, Handlers handlers)
    : listener_(std::move(listener)), secret_(std::move(secret)), handlers_(std::move(handlers)) {}

void Link::watch(PollSet& set) {
  std::erase_if(strangers_, [](const Peer& peer) { return !peer.socket; });
  while (strangers_.size() > max_strangers) strangers_.pop_front();

  set.watch(broker_.socket.get(), unsent_.empty() ? POLLIN : POLLIN | POLLOUT, [this] {
    if (receive(broker_)) dispatch();
  });
  for (Peer& stranger : strangers_) {
    set.watch(stranger.socket.get(), POLLIN, [this, &stranger] { greet(stranger); });
  }
  set.watch(listener_.get(), POLLIN, [this] { accept(); });
}

// Says whether anything arrived. Closes a connection that has ended.
bool Link::receive(Peer& peer) {
  const auto space = peer.reader.space();
  const ssize_t count = ::read(peer.socket.get(), space.data(), space.size());
  if (count > 0) {
    peer.reader.commit(count);
  } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
    peer.socket.reset();
  }
  return count > 0;
}

void Link::accept() {
  UniqueFd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (socket) greet(strangers_.emplace_back(std::move(socket)));
}

void Link::greet(Peer& stranger) {
  if (!receive(stranger)) return;
  const auto frame = stranger.reader.next();
  if (frame && !*frame) return;

  const bool is_hello = frame && (*frame)->type == wire::Type::hello;
  const auto hello = wire::decode<wire::Hello>(is_hello ? (*frame)->message : "");
  if (!hello || !equal_in_constant_time(secret_, hello->secret)) {
    stranger.socket.reset();
    return;
  }
  broker_ = std::move(stranger);
  broker_.reader.set_max_message(wire::max_request_message);
  widen_send_buffer(broker_.socket.get());
  unsent_.clear();
  handlers_.on_connect(*hello);
  reply((*frame)->request, wire::Welcome{wire::protocol_version});
  dispatch();
}

void Link::dispatch() {
  while (broker_.socket) {
    auto frame = broker_.reader.next();
    if (!frame) broker_.socket.reset();
    if (!frame || !*frame) return;
    handlers_.on_request(std::move(**frame));
  }
}

void Link::refuse(wire::RequestId request, const Error& error) {
  send(wire::Type::failure, request, wire::encode(error), {});
}

// `unsent_` stays small without a limit of its own: each reply answers a request that bounds it.
void Link::send(wire::Type type, wire::RequestId request, std::string_view message,
                std::array<std::string_view, 2> data) {
  if (!broker_.socket) return;
  const std::size_t data_size = data[0].size() + data[1].size();
  unsent_ += wire::frame_head(type, request, message, data_size);

  std::size_t sent = 0;
  if (data_size > worth_copying) {
    const std::array parts{as_iovec(unsent_), as_iovec(data[0]), as_iovec(data[1])};
    sent = std::max<ssize_t>(0, ::writev(broker_.socket.get(), parts.data(), parts.size()));
  }
  const auto take = [&](std::size_t size) {
    const std::size_t taken = std::min(sent, size);
    sent -= taken;
    return taken;
  };
  unsent_.erase(0, take(unsent_.size()));
  for (const std::string_view part : data) unsent_ += part.substr(take(part.size()));
}

void Link::flush() {
  if (unsent_.empty() || !broker_.socket) return;
  const ssize_t sent = ::write(broker_.socket.get(), unsent_.data(), unsent_.size());
  if (sent > 0) unsent_.erase(0, sent);  // A broken connection is found by reading it.
}

}  // namespace berth::guest
