#include "base/encoding.hpp"

#include <cstdint>

#include "base/text.hpp"

namespace berth {
namespace {

constexpr std::string_view base64_digits =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

int base64_value(char digit) {
  if (digit >= 'A' && digit <= 'Z') return digit - 'A';
  if (digit >= 'a' && digit <= 'z') return digit - 'a' + 26;
  if (digit >= '0' && digit <= '9') return digit - '0' + 52;
  if (digit == '+') return 62;
  return digit == '/' ? 63 : -1;
}

bool is_unreserved(char letter) {
  const int value = base64_value(letter);
  return (value >= 0 && value < 62) || std::string_view("-._~").contains(letter);
}

}  // namespace

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) {
    text += digits[byte >> 4];
    text += digits[byte & 0xF];
  }
  return text;
}

std::optional<std::string> from_hex(std::string_view text) {
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(2)) {
    const auto byte = parse_number<std::uint8_t>(text.substr(0, 2), 16);
    if (!byte || text.size() < 2) return std::nullopt;
    bytes += static_cast<char>(*byte);
  }
  return bytes;
}

std::string to_base64(std::string_view bytes) {
  std::string text;
  text.reserve(((bytes.size() / 3) + 1) * 4);
  std::uint32_t bits = 0;
  int held = 0;
  for (const unsigned char byte : bytes) {
    bits = (bits << 8) | byte;
    for (held += 8; held >= 6; held -= 6) text += base64_digits[(bits >> (held - 6)) & 0x3F];
  }
  if (held > 0) text += base64_digits[(bits << (6 - held)) & 0x3F];
  text.append((4 - (text.size() % 4)) % 4, '=');
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes;
  std::uint32_t bits = 0;
  int held = 0;
  for (const char digit : text.substr(0, text.find_last_not_of("=\r\n") + 1)) {
    if (digit == '\r' || digit == '\n') continue;  // The base64 tool wraps its lines.
    const int value = base64_value(digit);
    if (value < 0) return std::nullopt;
    bits = (bits << 6) | value;
    held += 6;
    if (held >= 8) {
      held -= 8;
      bytes += static_cast<char>(bits >> held);
    }
  }
  if (held == 6) return std::nullopt;
  return bytes;
}

std::string percent_encode(std::string_view bytes) {
  std::string text;
  for (const char& byte : bytes) {
    if (is_unreserved(byte)) {
      text += byte;
    } else {
      text += '%' + to_hex({&byte, 1});
    }
  }
  return text;
}

std::optional<std::string> percent_decode(std::string_view text) {
  std::string bytes;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if (text[index] != '%') {
      bytes += text[index];
      continue;
    }
    const auto byte = parse_number<std::uint8_t>(text.substr(index + 1, 2), 16);
    if (!byte || index + 2 >= text.size()) return std::nullopt;
    bytes += static_cast<char>(*byte);
    index += 2;
  }
  return bytes;
}

}  // namespace berth
