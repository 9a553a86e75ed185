#pragma once

#include <string>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace berth::http {

// Connects to the first address of `host` that answers. Blocks, for `patience` at most on each.
Result<UniqueFd> connect_tcp(const std::string& host, const std::string& port,
                             Milliseconds patience);

struct TcpListener {
  UniqueFd socket;
  std::string address;  // HOST:PORT, with the port that was chosen if 0 was asked for.
};
Result<TcpListener> listen_tcp(const std::string& address);

// Small messages go at once, large ones in few calls, and a peer that vanished is noticed within
// two minutes. For TCP and Unix sockets.
void tune_for_streaming(int socket);

}  // namespace berth::http
