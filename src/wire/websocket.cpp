#include "wire/websocket.hpp"

#include <algorithm>

// The EVP interface would bring megabytes of libcrypto into the static guest.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::wire {
namespace {

enum class Opcode : std::uint8_t { continuation = 0, binary = 2, close = 8, ping = 9, pong = 10 };

constexpr std::uint8_t high_bit = 0x80;  // Of the first byte, "final"; of the second, "masked".
constexpr std::size_t longest_short = 125;
constexpr std::size_t two_bytes_follow = 126;
constexpr std::size_t eight_bytes_follow = 127;
constexpr std::size_t mask_size = 4;

std::size_t bytes_of_size(std::size_t short_size) {
  if (short_size == eight_bytes_follow) return 8;
  return short_size == two_bytes_follow ? 2 : 0;
}

// With the reserved bits, so that a frame that sets one has no known opcode.
Opcode opcode_in(std::string_view head) {
  return static_cast<Opcode>(head[0] & 0x7F);
}

std::size_t short_size_in(std::string_view head) {
  return head[1] & 0x7F;
}

void append_frame(std::string& output, Opcode opcode, std::string_view payload) {
  std::size_t short_size = payload.size();
  if (payload.size() > longest_short)
    short_size = payload.size() > UINT16_MAX ? eight_bytes_follow : two_bytes_follow;
  output += static_cast<char>(high_bit | std::to_underlying(opcode));
  output += static_cast<char>(short_size);
  for (std::size_t left = bytes_of_size(short_size); left > 0; --left)
    output += static_cast<char>(payload.size() >> (8 * (left - 1)));
  output += payload;
}

}  // namespace

std::string_view header_in(std::string_view head, std::string_view name) {
  for (const std::string_view line : split(head, '\n')) {
    const auto colon = line.find(':');
    if (colon != std::string_view::npos && equal_ignoring_case(line.substr(0, colon), name))
      return trim(line.substr(colon + 1));
  }
  return {};
}

std::string websocket_acceptance(std::string_view key) {
  const std::string challenge = format("{}258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key);
  std::string digest(SHA_DIGEST_LENGTH, '\0');
  SHA_CTX context;
  ::SHA1_Init(&context);
  ::SHA1_Update(&context, challenge.data(), challenge.size());
  ::SHA1_Final(reinterpret_cast<unsigned char*>(digest.data()), &context);
  return format(
      "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
      "Sec-WebSocket-Accept: {}\r\n\r\n",
      to_base64(digest));
}

void append_websocket_message(std::string& output, std::string_view bytes) {
  if (!bytes.empty()) append_frame(output, Opcode::binary, bytes);
}

std::size_t WebSocketReader::head_size() const {
  return head_.size() < 2 ? 2 : 2 + bytes_of_size(short_size_in(head_)) + mask_size;
}

Result<> WebSocketReader::begin_frame() {
  const Opcode opcode = opcode_in(head_);
  if (opcode == Opcode::close) return fail(Errc::disconnected, "the client has closed");
  const std::size_t short_size = short_size_in(head_);
  const bool is_data = opcode == Opcode::binary || opcode == Opcode::continuation;
  const bool is_control =
      (opcode == Opcode::ping || opcode == Opcode::pong) && short_size <= longest_short;
  if ((head_[1] & high_bit) == 0 || (!is_data && !is_control))
    return fail(Errc::protocol_error, "the client sent a frame that it must not");

  std::uint64_t size = short_size <= longest_short ? short_size : 0;
  for (const char byte : std::string_view(head_).substr(2, bytes_of_size(short_size)))
    size = (size << 8) | static_cast<unsigned char>(byte);
  payload_size_ = size;
  payload_read_ = 0;
  return {};
}

Result<> WebSocketReader::add(std::string_view bytes, std::string& data, std::string& output) {
  while (!bytes.empty()) {
    for (; !bytes.empty() && head_.size() < head_size(); bytes.remove_prefix(1)) head_ += bytes[0];
    if (head_.size() < head_size()) break;
    if (!payload_size_) TRY(begin_frame());

    const Opcode opcode = opcode_in(head_);
    std::string& payload = opcode >= Opcode::close ? control_ : data;
    const auto part = bytes.substr(0, payload_size_.value_or(0) - payload_read_);
    bytes.remove_prefix(part.size());
    std::array<char, mask_size> mask{};
    for (std::size_t index = 0; index < mask_size; ++index)
      mask[index] = head_[head_.size() - mask_size + ((payload_read_ + index) % mask_size)];
    payload += part;
    char* const added = payload.data() + payload.size() - part.size();
    for (std::size_t index = 0; index < part.size(); ++index)
      added[index] = static_cast<char>(added[index] ^ mask[index % mask_size]);
    payload_read_ += part.size();
    if (payload_read_ < payload_size_) break;

    if (opcode == Opcode::ping) append_frame(output, Opcode::pong, control_);
    control_.clear();
    head_.clear();
    payload_size_.reset();
  }
  return {};
}

}  // namespace berth::wire
