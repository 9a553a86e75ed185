#include "egress/grant.hpp"

#include <algorithm>

namespace berth::egress {
namespace {

void add_once(std::vector<std::string>& rules, const std::string& rule) {
  if (std::ranges::count(rules, rule) == 0) rules.push_back(rule);
}

struct Closed {
  ClosedRange part;
  std::uint16_t port = 0;  // That a rule must name.

  [[nodiscard]] bool is_listed_by(const Rule& rule) const {
    return rule.range && part.range.contains(*rule.range) && (port == 0 || rule.port == port);
  }
};

std::optional<Closed> closed_as(const Address& address, std::uint16_t port,
                                const Surroundings& surroundings) {
  const bool is_own = std::ranges::count(surroundings.own_addresses, address) > 0;
  if ((is_own || is_loopback(address)) && std::ranges::count(surroundings.api_ports, port) > 0) {
    return Closed{{{address}, own_api}, port};
  }
  if (const auto closed = closed_range_of(address)) return Closed{*closed};
  if (is_own) return Closed{{{address}, "an address of the broker's host"}};
  return std::nullopt;
}

}  // namespace

Grant::Grant(const EgressGrant& grant) : mode_(grant.mode) {
  for (const std::string& text : grant.allow) {
    if (auto rule = Rule::parse(text); rule && mode_ != EgressMode::off)
      rules_.push_back(std::move(*rule));
  }
}

bool Grant::includes(const Target& target) const {
  return mode_ == EgressMode::open ||
         std::ranges::any_of(rules_, [&](const Rule& rule) { return rule.matches(target); });
}

std::optional<std::string_view> Grant::closes(const Address& address, std::uint16_t port,
                                              const Surroundings& surroundings) const {
  const auto closed = closed_as(address, port, surroundings);
  const auto lists_it = [&](const Rule& rule) {
    return rule.matches(address, port) && closed->is_listed_by(rule);
  };
  if (!closed || std::ranges::any_of(rules_, lists_it)) return std::nullopt;
  return closed->part.what;
}

// A narrower rule can list what a wider one leaves closed, so containing it is not enough.
bool Grant::covers(const Rule& rule, const Surroundings& surroundings) const {
  const auto has_rule = [&](const auto& is_fit) {
    return std::ranges::any_of(rules_,
                               [&](const Rule& own) { return own.contains(rule) && is_fit(own); });
  };
  if (mode_ != EgressMode::open && !has_rule([](const Rule& /*own*/) { return true; }))
    return false;
  if (!rule.range) return true;
  if (rule.range->prefix == 128) {
    const auto closed = closed_as(rule.range->first, rule.port, surroundings);
    return !closed || has_rule([&](const Rule& own) { return closed->is_listed_by(own); });
  }
  const auto closed = closed_range_of(rule.range->first);
  return !closed || !closed->range.contains(*rule.range) ||
         has_rule([&](const Rule& own) { return Closed{*closed}.is_listed_by(own); });
}

Result<EgressGrant> normalise(const EgressGrant& grant) {
  if (grant.mode == EgressMode::off && !grant.allow.empty()) {
    return fail(Errc::invalid_request,
                "the egress mode 'off' takes no hosts; use the mode 'allow'");
  }
  if (grant.allow.size() > max_rules) {
    return fail(Errc::too_large, "a grant may list {} hosts at most; use wildcards or ranges",
                max_rules);
  }
  EgressGrant normal{grant.mode};
  for (const std::string& text : grant.allow) add_once(normal.allow, TRY(Rule::parse(text)).text());
  return normal;
}

EgressGrant unite(const EgressGrant& left, const EgressGrant& right) {
  EgressGrant both{std::max(left.mode, right.mode), left.allow};
  for (const std::string& rule : right.allow) add_once(both.allow, rule);
  return both;
}

EgressGrant cut_down(const EgressGrant& wanted, const EgressGrant& ceiling,
                     const Surroundings& surroundings) {
  EgressGrant left{wanted.mode};
  if (wanted.mode == EgressMode::open && ceiling.mode != EgressMode::open)
    left.mode = EgressMode::allow;
  const Grant most(ceiling);
  for (const std::string& text : wanted.allow) {
    if (const auto rule = Rule::parse(text); rule && most.covers(*rule, surroundings))
      left.allow.push_back(text);
  }
  if (left == wanted) return left;
  // What was wanted may be wider than a rule of the ceiling, and then keeps that much.
  const Grant asked(wanted);
  for (const std::string& text : ceiling.allow) {
    if (const auto rule = Rule::parse(text); rule && asked.covers(*rule, surroundings))
      add_once(left.allow, text);
  }
  return left.mode == EgressMode::allow && left.allow.empty() ? EgressGrant{} : left;
}

}  // namespace berth::egress
