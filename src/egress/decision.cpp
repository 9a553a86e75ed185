#include "egress/decision.hpp"

#include "base/text.hpp"
#include "egress/grant.hpp"

namespace berth::egress {
namespace {

constexpr std::array<std::string_view, 7> verdict_names{
    "allowed",        "credential_added", "failed",   "not_granted",
    "closed_address", "name_mismatch",    "withdrawn"};

}  // namespace

std::string_view name_of(Verdict verdict) {
  return verdict_names.at(std::to_underlying(verdict));
}

std::optional<Verdict> parse_verdict(std::string_view name) {
  return parse_enum<Verdict>(verdict_names, name);
}

std::string Decision::missing_rule() const {
  if (verdict == Verdict::closed_address) {
    // Without a port it would open all that listens on the broker's host.
    const bool needs_port =
        target.port == 0 && is_loopback(Address::parse(address).value_or(Address{}));
    if (needs_port) return address.contains(':') ? format("[{}]:PORT", address) : address + ":PORT";
    return with_port(address, target.port);
  }
  return verdict == Verdict::not_granted ? target.text() : "";
}

std::string Decision::sentence(std::string_view granting) const {
  const std::string what = target.text();
  std::string fix = format("the operator can allow it with `{}`", granting);
  fix.replace(fix.find("{}"), 2, missing_rule());
  switch (verdict) {
    case Verdict::allowed:
      return format("{} was {}", what, target.port == 0 ? "looked up" : "connected to");
    case Verdict::credential_added: return format("{} was sent the secret {}", what, detail);
    case Verdict::failed: return format("{} is allowed, but {}", what, detail);
    case Verdict::not_granted: return format("{} is not allowed; {}", what, fix);
    case Verdict::closed_address:
      if (detail == own_api) fix = "no sandbox should be let in there";
      return format("{} {}is {}; {}", what,
                    address == target.host ? "" : format("leads to {}, which ", address), detail,
                    fix);
    case Verdict::name_mismatch: return format("{} has a secret bound to it, and {}", what, detail);
    case Verdict::withdrawn: break;
  }
  return format("a connection to {} was closed, since it is no longer allowed", what);
}

}  // namespace berth::egress
