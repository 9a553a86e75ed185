#include "egress/dns.hpp"

#include "egress/rule.hpp"

namespace berth::egress::dns {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t header_size = 12;
constexpr std::size_t longest_name = 255;
constexpr std::uint8_t longest_label = 63;
constexpr char most_records = 8;  // So that an answer always fits in 512 bytes.

constexpr std::string_view one_question = "\0\1"sv;
constexpr std::string_view ipv4_on_the_internet = "\0\1\0\1"sv;
// The question's name, A, IN, five seconds to live, and four bytes to follow.
constexpr std::string_view record_head = "\xC0\x0C\0\1\0\1\0\0\0\5\0\4"sv;

constexpr char is_response = '\x80';
constexpr char opcode = '\x78';
constexpr char wants_recursion = '\x01';
constexpr char offers_recursion = '\x80';

}  // namespace

std::optional<Query> parse(std::string_view packet) {
  if (packet.size() <= header_size || (packet[2] & (is_response | opcode)) != 0 ||
      packet.substr(4, 2) != one_question) {
    return std::nullopt;
  }
  std::string name;
  bool is_plain = true;
  std::size_t position = header_size;
  while (const auto length = static_cast<std::uint8_t>(packet[position++])) {
    if (length > longest_label || position + length >= packet.size() ||
        name.size() > longest_name) {
      return std::nullopt;
    }
    const std::string_view label = packet.substr(position, length);
    is_plain = is_plain && !label.contains('.');
    name.append(label).push_back('.');
    position += length;
  }
  const std::string_view kind = packet.substr(position, ipv4_on_the_internet.size());
  if (kind.size() != ipv4_on_the_internet.size()) return std::nullopt;
  return Query{std::string(packet.substr(0, position + kind.size())),
               is_plain ? normal_name(name).value_or("") : "", kind == ipv4_on_the_internet};
}

std::string answer(const Query& query, Code code, std::span<const Address> addresses) {
  std::string packet = query.header_and_question;
  packet[2] = static_cast<char>(is_response | (packet[2] & wants_recursion));
  packet[3] = static_cast<char>(offers_recursion | static_cast<char>(code));
  packet.replace(6, 6, 6, '\0');
  constexpr std::size_t record_count = 7;
  for (const Address& address : addresses) {
    if (!query.wants_ipv4 || !address.is_ipv4() || packet[record_count] == most_records) continue;
    packet.append(record_head).append(address.own_bytes());
    ++packet[record_count];
  }
  return packet;
}

}  // namespace berth::egress::dns
