#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

// The server's side of RFC 6455, as far as a guest needs it to carry one stream of bytes. Messages
// have no meaning here, so none is ever held whole.
namespace berth::wire {

// Where a hosted guest listens, and the header in which the broker presents its secret.
inline constexpr std::uint16_t websocket_port = 47411;
inline constexpr std::string_view secret_header = "X-Berth-Secret";

// Empty if the request's head has no such header.
std::string_view header_in(std::string_view head, std::string_view name);

// The response that accepts a request with this Sec-WebSocket-Key.
std::string websocket_acceptance(std::string_view key);

void append_websocket_message(std::string& output, std::string_view bytes);

class WebSocketReader {
 public:
  // Adds what the client's messages carry to `data`, and the answers to its pings to `output`.
  // Fails once the client has closed, or has broken the protocol.
  Result<> add(std::string_view bytes, std::string& data, std::string& output);

 private:
  [[nodiscard]] std::size_t head_size() const;
  Result<> begin_frame();

  std::string head_;  // Of the present frame, as far as it has come.
  std::optional<std::uint64_t> payload_size_;
  std::uint64_t payload_read_ = 0;
  std::string control_;
};

}  // namespace berth::wire
