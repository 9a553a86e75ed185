#pragma once

#include "base/error.hpp"
#include "egress/address.hpp"

namespace berth::egress {

// In lower case and without a final dot, if it is a host's name. An address is not.
std::optional<std::string> normal_name(std::string_view name);

// Where a connection is meant to go.
struct Target {
  std::string host;        // A normal name, or an address as Address writes it.
  std::uint16_t port = 0;  // 0 for the lookup of a name.

  // HOST[:PORT], as in a URL.
  static std::optional<Target> parse(std::string_view authority, std::uint16_t usual_port);

  [[nodiscard]] std::string text() const { return with_port(host, port); }
  bool operator==(const Target&) const = default;
};

// An entry of a grant: a name, "*." and a name for all beneath it, an address, or a CIDR range;
// then ":PORT" if not every port is meant.
struct Rule {
  std::string name;  // Empty for a range. For a wildcard it begins with the dot.
  std::optional<Range> range;
  std::uint16_t port = 0;

  static Result<Rule> parse(std::string_view text);

  [[nodiscard]] std::string text() const;

  // Any port's rule matches a lookup.
  [[nodiscard]] bool matches(const Target& target) const;
  [[nodiscard]] bool matches(const Address& address, std::uint16_t wanted_port) const;

  // Whether it matches all that `other` does.
  [[nodiscard]] bool contains(const Rule& other) const;
};

}  // namespace berth::egress
