#include "broker/grants.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::broker {

Grants under_ceiling(Context& context, const std::string& owner, const Grants& present) {
  const auto member = context.members.find(owner);
  if (!member) return present;
  const EgressGrant ceiling = egress::unite(member->egress_ceiling, context.policy.default_egress);
  return {egress::cut_down(present.whole, egress::unite(ceiling, present.operators),
                           context.dialer.surroundings()),
          present.operators};
}

Result<Grants> decide_grant(Context& context, const Caller& caller, const Grants& present,
                            const EgressGrant& wanted, Granting how) {
  const Grants kept = how == Granting::add ? present : Grants{};
  const EgressGrant whole = TRY(egress::normalise(egress::unite(kept.whole, wanted)));
  if (!caller.is_member) return Grants{whole, egress::unite(kept.operators, wanted)};

  const EgressGrant allowed =
      under_ceiling(context, caller.owner, {whole, present.operators}).whole;
  if (allowed == whole) {
    return Grants{whole, egress::cut_down(present.operators, whole, context.dialer.surroundings())};
  }
  std::vector<std::string> beyond;
  if (whole.mode == EgressMode::open && allowed.mode != whole.mode)
    beyond.emplace_back("the open internet");
  for (const std::string& rule : whole.allow) {
    if (std::ranges::count(allowed.allow, rule) == 0 && beyond.size() < 5) beyond.push_back(rule);
  }
  return fail(
      Errc::forbidden,
      "only the operator grants egress, and this token may not reach {0}; ask the operator "
      "to grant it to the sandbox "
      "(`berth --owner {1} egress`), or to the token (`berth token set {1} --add --egress`)",
      beyond.empty() ? "any host" : join(beyond, ", "), caller.owner);
}

}  // namespace berth::broker
