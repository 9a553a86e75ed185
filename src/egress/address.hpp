#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace berth::egress {

// An IPv4 address is held in its IPv6 form, so that neither spelling gets past a rule on the other.
struct Address {
  std::array<std::uint8_t, 16> bytes{};

  // Only the usual forms, and without brackets.
  static std::optional<Address> parse(std::string_view text);
  static std::optional<Address> from_bytes(std::string_view four_or_sixteen);
  static std::optional<Address> of(const sockaddr* address);

  [[nodiscard]] bool is_ipv4() const;
  [[nodiscard]] std::string_view own_bytes() const;  // Four or sixteen.
  [[nodiscard]] std::string text() const;

  auto operator<=>(const Address&) const = default;
};

struct Range {
  Address first;
  int prefix = 128;  // Of the IPv6 form.

  // An address, or one with "/BITS". Bits beyond those are cleared.
  static std::optional<Range> parse(std::string_view text);

  [[nodiscard]] bool contains(const Range& other) const;
  [[nodiscard]] bool contains(const Address& address) const { return contains(Range{address}); }
  [[nodiscard]] std::string text() const;

  bool operator==(const Range&) const = default;
};

// A part of the address space that is not the public internet.
struct ClosedRange {
  Range range;
  std::string_view what;  // "a private address"
};

std::optional<ClosedRange> closed_range_of(const Address& address);

// Or an unspecified address, which leads there too.
bool is_loopback(const Address& address);

// "HOST:PORT", with an IPv6 host in brackets; the host alone for the port 0.
std::string with_port(std::string_view host, std::uint16_t port);

}  // namespace berth::egress
