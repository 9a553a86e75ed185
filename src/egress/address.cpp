#include "egress/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <vector>

#include "base/format.hpp"
#include "base/text.hpp"

namespace berth::egress {
namespace {

constexpr std::array<std::uint8_t, 12> ipv4_mark{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
constexpr int ipv4_mark_bits = 96;
constexpr std::string_view loopback = "the host's loopback";

Address masked(Address address, int prefix) {
  for (std::uint8_t& byte : address.bytes) {
    byte &= static_cast<std::uint8_t>(0xFF00 >> std::clamp(prefix, 0, 8));
    prefix -= 8;
  }
  return address;
}

const std::vector<ClosedRange>& closed_ranges() {
  static const auto ranges = [] {
    std::vector<ClosedRange> all;
    const auto add = [&](std::string_view what, std::initializer_list<const char*> texts) {
      for (const char* text : texts) all.push_back({*Range::parse(text), what});
    };
    add(loopback, {"127.0.0.0/8", "0.0.0.0/8", "::1", "::"});
    add("a link-local address", {"169.254.0.0/16", "fe80::/10"});
    add("a private address",
        {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"});
    add("a cloud's own address", {"168.63.129.16"});
    add("a reserved address", {"192.0.0.0/24", "198.18.0.0/15", "224.0.0.0/3", "2001::/32"});
    return all;
  }();
  return ranges;
}

// NAT64 and 6to4 lead to the IPv4 address that they hold.
std::optional<Address> carried_by(const Address& address) {
  static const Range nat64 = *Range::parse("64:ff9b::/96");
  static const Range six_to_four = *Range::parse("2002::/16");
  if (nat64.contains(address)) return Address::from_bytes(address.own_bytes().substr(12));
  if (six_to_four.contains(address)) return Address::from_bytes(address.own_bytes().substr(2, 4));
  return std::nullopt;
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
  std::array<char, 16> parsed{};
  const bool is_six = text.contains(':');
  if (text.contains('\0') ||
      ::inet_pton(is_six ? AF_INET6 : AF_INET, std::string(text).c_str(), parsed.data()) != 1) {
    return std::nullopt;
  }
  return from_bytes({parsed.data(), is_six ? 16U : 4U});
}

std::optional<Address> Address::from_bytes(std::string_view four_or_sixteen) {
  if (four_or_sixteen.size() != 4 && four_or_sixteen.size() != 16) return std::nullopt;
  Address address;
  std::ranges::copy(ipv4_mark, address.bytes.begin());
  std::ranges::copy_backward(four_or_sixteen, address.bytes.end());
  return address;
}

std::optional<Address> Address::of(const sockaddr* address) {
  const char* bytes = reinterpret_cast<const char*>(address);
  switch (address != nullptr ? address->sa_family : AF_UNSPEC) {
    case AF_INET: return from_bytes({bytes + offsetof(sockaddr_in, sin_addr), 4});
    case AF_INET6: return from_bytes({bytes + offsetof(sockaddr_in6, sin6_addr), 16});
    default: return std::nullopt;
  }
}

bool Address::is_ipv4() const {
  return std::equal(ipv4_mark.begin(), ipv4_mark.end(), bytes.begin());
}

std::string_view Address::own_bytes() const {
  const std::string_view all(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return all.substr(is_ipv4() ? ipv4_mark.size() : 0);
}

std::string Address::text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return ::inet_ntop(is_ipv4() ? AF_INET : AF_INET6, own_bytes().data(), text.data(), text.size());
}

std::optional<Range> Range::parse(std::string_view text) {
  const auto slash = text.find('/');
  const auto address = Address::parse(text.substr(0, slash));
  if (!address) return std::nullopt;
  if (slash == std::string_view::npos) return Range{*address};
  const auto bits = parse_number<std::uint8_t>(text.substr(slash + 1));
  const int prefix = bits.value_or(0) + (text.contains(':') ? 0 : ipv4_mark_bits);
  if (!bits || prefix > 128) return std::nullopt;
  return Range{masked(*address, prefix), prefix};
}

bool Range::contains(const Range& other) const {
  return prefix <= other.prefix && first.is_ipv4() == other.first.is_ipv4() &&
         masked(other.first, prefix) == first;
}

std::string Range::text() const {
  if (prefix == 128) return first.text();
  return format("{}/{}", first.text(), prefix - (first.is_ipv4() ? ipv4_mark_bits : 0));
}

std::optional<ClosedRange> closed_range_of(const Address& address) {
  for (const ClosedRange& closed : closed_ranges()) {
    if (closed.range.contains(address)) return closed;
  }
  if (const auto carried = carried_by(address)) {
    const auto closed = closed_range_of(*carried);
    return closed ? std::optional(ClosedRange{{address}, closed->what}) : std::nullopt;
  }
  static const Range global_ipv6 = *Range::parse("2000::/3");
  if (address.is_ipv4() || global_ipv6.contains(address)) return std::nullopt;
  return ClosedRange{{address}, "a reserved address"};
}

bool is_loopback(const Address& address) {
  const auto closed = closed_range_of(address);
  return closed && closed->what == loopback;
}

std::string with_port(std::string_view host, std::uint16_t port) {
  if (port == 0) return std::string(host);
  return host.contains(':') ? format("[{}]:{}", host, port) : format("{}:{}", host, port);
}

}  // namespace berth::egress
