#include "broker/profiles.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "broker/context.hpp"
#include "profile/profile.hpp"
#include "workspace/agents.hpp"

namespace berth::broker {

Async<Result<>> Profiles::load() {
  for (auto& record :
       CO_TRY(co_await context_.with_store([](store::Store& store) { return store.profiles(); }))) {
    remember(std::move(record));
  }
  co_return Result<>{};
}

Profiles::Handle Profiles::find(const std::string& owner, const std::string& agent) const {
  const auto found = by_agent_.find({owner, agent});
  return found != by_agent_.end() ? found->second : nullptr;
}

Result<Profiles::Handle> Profiles::require(const std::string& owner,
                                           const std::string& agent) const {
  if (Handle profile = find(owner, agent)) return profile;
  return fail(Errc::not_found, "the agent {} has no profile; `berth deploy` gives it one",
              quote(agent));
}

std::vector<Profiles::Handle> Profiles::all() const {
  std::vector<Handle> profiles;
  profiles.reserve(by_agent_.size());
  for (const auto& [key, profile] : by_agent_) profiles.push_back(profile);
  return profiles;
}

Profiles::Handle Profiles::with_fingerprint(const std::string& owner,
                                            const std::string& fingerprint) const {
  for (const auto& [key, profile] : by_agent_) {
    if (profile->owner == owner && profile->spec.fingerprint == fingerprint) return profile;
  }
  return nullptr;
}

void Profiles::remember(store::ProfileRecord record) {
  Handle& place = by_agent_[{record.owner, record.agent}];
  place = std::make_shared<const store::ProfileRecord>(std::move(record));
}

void Profiles::forget(const std::string& owner, const std::string& agent) {
  by_agent_.erase({owner, agent});
}

SandboxRequest Profiles::expand(const std::string& owner, const SandboxRequest& request) const {
  const Handle deployed = find(owner, request.agent.value_or(""));
  if (!request.profile && !deployed) return request;
  return overlay(request.profile ? *request.profile : deployed->spec, request);
}

EgressGrant Profiles::operators_grant(const std::string& owner, const std::string& agent) const {
  const Handle deployed = find(owner, agent);
  return deployed ? deployed->operators_egress : EgressGrant{};
}

EgressGrant Profiles::granted(const std::string& owner, const std::string& agent,
                              const EgressGrant& wanted) const {
  EgressGrant ceiling =
      egress::unite(context_.policy.default_egress, operators_grant(owner, agent));
  if (const auto member = context_.members.find(owner))
    ceiling = egress::unite(ceiling, member->egress_ceiling);
  return egress::cut_down(wanted, ceiling, context_.dialer.surroundings());
}

std::string Profiles::explain_cut(const std::string& owner) {
  constexpr std::string_view cut =
      "the profile asks for egress that the operator has not granted, so that part is off";
  if (owner == operator_owner) return format("{}; `berth deploy` grants it", cut);
  return format(
      "{0}; the operator can deploy it (`berth --owner {1} deploy`), or grant it to the "
      "token (`berth token set {1} --add --egress`)",
      cut, owner);
}

Result<StringMap> Profiles::forward(const std::string& owner, SandboxRequest& request) const {
  const std::string holder = Secrets::holder(owner, request.agent.value_or(""));
  StringMap sealed;
  std::vector<std::string> missing;
  for (const std::string& name : request.forward_env) {
    if (request.env.contains(name) || std::ranges::count(request.secrets, name) > 0) continue;
    if (const auto sent = request.forwarded.find(name); sent != request.forwarded.end()) {
      sealed[name] = TRY(context_.secrets.seal_variable(owner, name, sent->second));
      continue;
    }
    const Result<> usable = context_.secrets.check_usable(holder, {name});
    (!usable && usable.error().code == Errc::not_found ? missing : request.secrets).push_back(name);
  }
  std::ranges::sort(request.secrets);
  if (missing.empty()) return sealed;
  return fail(
      Errc::invalid_request,
      "the profile forwards {0}, which {1} neither in your environment nor among your secrets; "
      "export {2}, or store it with `berth secret set {2}`",
      join(missing, " and "), missing.size() == 1 ? "is" : "are", missing[0]);
}

Result<> apply_policies(Context& context, const std::string& owner, const SandboxRequest& request) {
  return workspace::configure_agent(
      context.repository, owner, request.agent.value_or(""),
      {{{workspace::parse_policy(request.memory_policy.value_or(""))},
        {workspace::parse_policy(request.skills_policy.value_or(""))}}});
}

}  // namespace berth::broker
