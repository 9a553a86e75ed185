#pragma once

#include "egress/rule.hpp"

namespace berth::egress {

enum class Verdict : std::uint8_t {
  allowed,
  credential_added,
  failed,  // Allowed, and then not reached.
  not_granted,
  closed_address,
  name_mismatch,  // On a connection that would have been given a credential.
  withdrawn,
};

std::string_view name_of(Verdict verdict);
std::optional<Verdict> parse_verdict(std::string_view name);

struct Decision {
  Target target;
  Verdict verdict = Verdict::allowed;
  std::string address;
  std::string detail;  // What the address is, why it failed, or which secrets were added.

  [[nodiscard]] bool is_denial() const { return verdict >= Verdict::not_granted; }

  // The rule that would have allowed it, or "".
  [[nodiscard]] std::string missing_rule() const;

  // `granting` is the command to which that rule is to be added, as in "berth egress dev allow {}".
  [[nodiscard]] std::string sentence(std::string_view granting) const;
};

}  // namespace berth::egress
