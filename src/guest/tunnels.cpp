#include "guest/tunnels.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/text.hpp"

namespace berth::guest {
namespace {

Error connection_gone() {
  return {Errc::input_closed, "the sandbox has closed the connection"};
}

void send_at_once(int socket) {
  const int on = 1;
  ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

// None if it has failed already.
UniqueFd begin_connecting(int family, std::uint16_t port) {
  UniqueFd socket(::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_in four{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  const sockaddr_in6 six{
      .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
  const int status =
      family == AF_INET
          ? ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&four), sizeof four)
          : ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&six), sizeof six);
  if (status != 0 && errno != EINPROGRESS) return {};
  send_at_once(socket.get());
  return socket;
}

bool is_connected(int socket) {
  int error_number = 0;
  socklen_t size = sizeof error_number;
  return ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error_number, &size) == 0 && error_number == 0;
}

}  // namespace

wire::TunnelId Tunnels::adopt(UniqueFd socket) {
  send_at_once(socket.get());
  tunnels_[++last_id_].socket = std::move(socket);
  return last_id_;
}

Result<Tunnels::Tunnel*> Tunnels::find(wire::TunnelId id) {
  const auto found = tunnels_.find(id);
  if (found == tunnels_.end() || !found->second.socket) return Failure(connection_gone());
  return &found->second;
}

Result<> Tunnels::dial(wire::RequestId request, const wire::Dial& dial) {
  if (!has_room()) {
    return fail(Errc::busy, "the sandbox has its limit of {} connections in and out; close some",
                wire::max_tunnels);
  }
  Tunnel& tunnel = tunnels_[dial.tunnel];
  tunnel = {begin_connecting(AF_INET, dial.port), Dialling{request, dial.port, AF_INET}};
  if (!tunnel.socket) go_on_dialling(tunnel);
  return {};
}

void Tunnels::go_on_dialling(Tunnel& tunnel) {
  Dialling& dialling = *tunnel.dialling;
  if (is_connected(tunnel.socket.get())) {
    link_.reply(dialling.request, wire::Done{});
  } else {
    const bool has_another = std::exchange(dialling.family, AF_INET6) == AF_INET;
    tunnel.socket = has_another ? begin_connecting(AF_INET6, dialling.port) : UniqueFd();
    if (tunnel.socket) return;
    link_.refuse(dialling.request,
                 {Errc::unavailable,
                  format("nothing in the sandbox is listening on port {}; start a server on its "
                         "localhost first",
                         dialling.port)});
  }
  tunnel.dialling.reset();
}

Result<> Tunnels::receive(wire::RequestId request, const wire::Receive& receive) {
  TRY(find(receive.tunnel))->reader = {request,
                                       std::clamp<std::size_t>(receive.most, 1, wire::max_data)};
  return {};
}

// Returns what the socket has not taken of `bytes`, or if it has taken them all, of `more`.
std::string Tunnels::pass_on(int socket, std::string bytes, WaitingBytes& more) {
  if (!conduit_.write) {
    conduit_ = make_pipe().value_or(Pipe{});
    widen_pipe(conduit_.write.get());
  }
  bytes.erase(0, std::max<ssize_t>(::send(socket, bytes.data(), bytes.size(), MSG_MORE), 0));
  return bytes.empty() ? more.splice_onto(socket, conduit_) : bytes;
}

Result<> Tunnels::send(wire::RequestId request, wire::TunnelId id, std::string bytes,
                       WaitingBytes& more) {
  Tunnel& tunnel = *TRY(find(id));
  if (more.size() > 0 && tunnel.unsent.empty()) {
    bytes = pass_on(tunnel.socket.get(), std::move(bytes), more);
    if (bytes.empty()) link_.reply(request, wire::Done{});
    if (bytes.empty()) return {};
  }
  more.append_to(bytes);
  tunnel.unsent.push_back({request, std::move(bytes)});
  if (tunnel.unsent.size() == 1) write(tunnel);
  return {};
}

void Tunnels::read(Tunnel& tunnel) {
  const auto [request, most] = *tunnel.reader;
  std::string bytes;
  resize_unfilled(bytes, most);
  const ssize_t count = ::recv(tunnel.socket.get(), bytes.data(), most, 0);
  if (count < 0 && errno == EAGAIN) return;
  tunnel.reader.reset();
  if (count < 0) {
    link_.refuse(request, connection_gone());
  } else {
    link_.reply_with_data(request, {bytes.data(), static_cast<std::size_t>(count)});
  }
}

void Tunnels::write(Tunnel& tunnel) {
  const int socket = tunnel.socket.get();
  for (; !tunnel.unsent.empty(); tunnel.unsent.pop_front()) {
    auto& [request, bytes, sent] = tunnel.unsent.front();
    tunnel.is_finished = bytes.empty();
    const ssize_t count = bytes.empty() ? ::shutdown(socket, SHUT_WR)
                                        : ::send(socket, &bytes[sent], bytes.size() - sent, 0);
    if (count < 0 && errno == EAGAIN) return;
    sent += std::max<ssize_t>(count, 0);
    if (count >= 0 && sent < bytes.size()) return;
    count < 0 ? link_.refuse(request, connection_gone()) : link_.reply(request, wire::Done{});
  }
}

void Tunnels::close(Tunnel& tunnel) {
  const linger reset{.l_onoff = !tunnel.is_finished};
  ::setsockopt(tunnel.socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  tunnel.socket.reset();
}

void Tunnels::hang_up(wire::TunnelId id) {
  auto entry = tunnels_.extract(id);
  if (!entry) return;
  Tunnel& tunnel = entry.mapped();
  if (tunnel.dialling) link_.refuse(tunnel.dialling->request, connection_gone());
  if (tunnel.reader) link_.refuse(tunnel.reader->first, connection_gone());
  for (const Piece& piece : tunnel.unsent) link_.refuse(piece.request, connection_gone());
  close(tunnel);
}

void Tunnels::hang_up_all() {
  for (auto& [id, tunnel] : tunnels_) close(tunnel);
  tunnels_.clear();
}

void Tunnels::watch(PollSet& set) {
  for (auto& [id, tunnel] : tunnels_) {
    const int socket = tunnel.socket.get();
    if (tunnel.dialling) set.watch(socket, POLLOUT, [this, &tunnel] { go_on_dialling(tunnel); });
    if (tunnel.reader) set.watch(socket, POLLIN, [this, &tunnel] { read(tunnel); });
    if (!tunnel.unsent.empty()) set.watch(socket, POLLOUT, [this, &tunnel] { write(tunnel); });
  }
}

}  // namespace berth::guest
