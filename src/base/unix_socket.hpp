#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/fd.hpp"

namespace berth {

// Stream sockets at a path, which may be longer than sockaddr_un allows. Listening replaces
// whatever is at the path. Connecting never waits, and gives a non-blocking socket.
Result<UniqueFd> listen_unix(const std::string& path);
Result<UniqueFd> connect_unix(const std::string& path);

// Asks for a larger buffer than the default, which would cut bulk data into many small writes.
void widen_send_buffer(int socket);

// Connected sockets that keep each message whole, and can carry descriptors.
Result<std::pair<UniqueFd, UniqueFd>> make_packet_pair();

struct Packet {
  std::string bytes;
  std::vector<UniqueFd> fds;
};

inline constexpr std::size_t max_packet_fds = 253;  // The kernel's SCM_MAX_FD.

Result<> send_packet(int socket, std::string_view bytes, std::span<const int> fds = {});

// Fails with `disconnected` once the other end has closed.
Result<Packet> receive_packet(int socket);

}  // namespace berth
