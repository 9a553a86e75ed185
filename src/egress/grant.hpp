#pragma once

#include <vector>

#include "egress/rule.hpp"
#include "profile/spec.hpp"

// What a grant allows. Nothing here does any I/O.
namespace berth::egress {

// What is the broker's own, and so closed wherever in the address space it lies.
struct Surroundings {
  std::vector<Address> own_addresses;
  std::vector<std::uint16_t> api_ports;
};

inline constexpr std::string_view own_api = "the broker's own API";

class Grant {
 public:
  explicit Grant(const EgressGrant& grant);

  // The first test, by name or literal address. What fails it is never looked up.
  [[nodiscard]] bool includes(const Target& target) const;

  // The second, of each address that the target leads to. Says what it is, if it is closed. Only a
  // rule that lies within a closed range lists it, so 0.0.0.0/0 opens none; and only one with its
  // very address and port lists the API.
  [[nodiscard]] std::optional<std::string_view> closes(const Address& address, std::uint16_t port,
                                                       const Surroundings& surroundings) const;

  // Whether a sandbox that has this grant gains nothing from the rule.
  [[nodiscard]] bool covers(const Rule& rule, const Surroundings& surroundings) const;

 private:
  EgressMode mode_;
  std::vector<Rule> rules_;
};

inline constexpr std::size_t max_rules = 1000;

// Checks each rule, writes it in one way, and drops repeats.
Result<EgressGrant> normalise(const EgressGrant& grant);

// These take normal grants.
EgressGrant unite(const EgressGrant& left, const EgressGrant& right);
EgressGrant cut_down(const EgressGrant& wanted, const EgressGrant& ceiling,
                     const Surroundings& surroundings);

}  // namespace berth::egress
