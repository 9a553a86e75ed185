#pragma once

#include <deque>
#include <map>
#include <optional>

#include "guest/link.hpp"
#include "wire/network.hpp"

namespace berth::guest {

// The sandbox's ends of the connections that the broker carries.
class Tunnels {
 public:
  explicit Tunnels(Link& link) : link_(link) {}

  [[nodiscard]] bool has_room() const { return tunnels_.size() < wire::max_tunnels; }
  wire::TunnelId adopt(UniqueFd socket);

  Result<> dial(wire::RequestId request, const wire::Dial& dial);
  Result<> receive(wire::RequestId request, const wire::Receive& receive);
  Result<> send(wire::RequestId request, wire::TunnelId id, std::string bytes, WaitingBytes& more);
  void hang_up(wire::TunnelId id);
  void hang_up_all();

  void watch(PollSet& set);

 private:
  struct Dialling {
    wire::RequestId request = 0;
    std::uint16_t port = 0;
    int family = 0;
  };
  struct Piece {
    wire::RequestId request = 0;
    std::string bytes;
    std::size_t sent = 0;
  };
  struct Tunnel {
    UniqueFd socket;
    std::optional<Dialling> dialling;
    std::optional<std::pair<wire::RequestId, std::size_t>> reader;
    std::deque<Piece> unsent;
    bool is_finished = false;
  };

  Result<Tunnel*> find(wire::TunnelId id);
  void go_on_dialling(Tunnel& tunnel);
  void read(Tunnel& tunnel);
  void write(Tunnel& tunnel);
  std::string pass_on(int socket, std::string bytes, WaitingBytes& more);
  static void close(Tunnel& tunnel);

  Link& link_;
  std::map<wire::TunnelId, Tunnel> tunnels_;
  wire::TunnelId last_id_ = 0;
  Pipe conduit_;  // Empty between calls.
};

}  // namespace berth::guest
