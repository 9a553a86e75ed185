#pragma once

#include "wire/messages.hpp"

// A sandbox's connections, carried over the guest's. The guest reads none of their bytes and
// decides nothing. They all end when the broker's connection does.
namespace berth::wire {

// The gateway's place on the sandbox's loopback. /etc/resolv.conf names it.
inline constexpr const char* gateway_address = "127.0.0.53";
inline constexpr std::uint16_t resolver_port = 53;
inline constexpr std::uint16_t proxy_port = 61'080;

inline constexpr std::size_t max_tunnels = 1024;

// The guest numbers those that arrive, from 1. The broker's have the top bit set.
using TunnelId = std::uint64_t;

// Each includes those before it.
enum class Reach : std::uint8_t { resolver, proxy, everything };

// Never closes what an earlier one opened.
struct OpenGateway {
  static constexpr Type type = Type::open_gateway;
  using Reply = Done;

  Reach reach = Reach::resolver;
};

struct Arrival {
  enum class Kind : std::uint8_t { query, proxied, redirected };

  Kind kind = Kind::query;
  TunnelId tunnel = 0;
  std::string address;  // That was dialled, 4 or 16 bytes. For a query, where its answer goes.
  std::uint16_t port = 0;
  std::string query;
};

struct Arrivals {
  std::vector<Arrival> arrivals;
};

// Answered when something has arrived. One at a time.
struct Accept {
  static constexpr Type type = Type::accept;
  using Reply = Arrivals;
};

struct Answer {
  static constexpr Type type = Type::answer;
  using Reply = Done;

  std::string address;
  std::string answer;
};

// To 127.0.0.1, or failing that to ::1.
struct Dial {
  static constexpr Type type = Type::dial;
  using Reply = Done;

  TunnelId tunnel = 0;
  std::uint16_t port = 0;
};

// Answered when there are bytes, in the frame's data, or with none at their end. One at a time.
struct Receive {
  static constexpr Type type = Type::receive;
  using Reply = Done;

  TunnelId tunnel = 0;
  std::uint32_t most = 0;
};

// Sends the frame's data, or with none ends that direction. Answered once the socket has it.
struct Send {
  static constexpr Type type = Type::send;
  using Reply = Done;

  TunnelId tunnel = 0;
};

// Resets the connection, unless a Send has ended it.
struct HangUp {
  static constexpr Type type = Type::hang_up;
  using Reply = Done;

  TunnelId tunnel = 0;
};

}  // namespace berth::wire
