#include "base/log.hpp"
#include "broker/admission.hpp"
#include "broker/broker.hpp"
#include "profile/json.hpp"
#include "profile/profile.hpp"
#include "workspace/agents.hpp"

// Gives agents their profiles, and takes them away.
namespace berth::broker {
namespace {

using store::ProfileRecord;
using store::Store;

bool wants_prebuilds(const SandboxRequest& profile) {
  return profile.prebuild && profile.prebuild->is_enabled;
}

bool is_alike(const ProfileRecord& left, const ProfileRecord& right) {
  return view_of_profile(left.spec) == view_of_profile(right.spec) &&
         left.operators_egress == right.operators_egress && left.prebuilds == right.prebuilds;
}

}  // namespace

Async<Result<std::vector<std::string>>> Broker::deploy(const Caller& caller,
                                                       SandboxRequest profile) {
  CO_TRY(validate_as_profile(profile));
  const std::string& owner = caller.owner;
  const std::string agent = profile.agent.value_or("");
  const auto description = CO_TRY(co_await describe_for(context, owner, profile));
  const auto turn = co_await deploying_.lock();
  const auto image = CO_TRY(co_await images.choose(owner, profile, description.capabilities));
  auto notes = CO_TRY(admit_for(context, caller, profile, description, image.get())).notes;

  const Profiles::Handle earlier = context.profiles.find(owner, agent);
  const EgressGrant wanted = profile.egress.value_or(EgressGrant{});
  const bool is_direct = description.capabilities.egress_path == provider::EgressPath::direct;
  ProfileRecord record{
      owner,         agent, profile, is_direct ? EgressGrant{} : wanted, wants_prebuilds(profile),
      unix_time_ms()};
  if (caller.is_member) {
    record.operators_egress = egress::cut_down(context.profiles.operators_grant(owner, agent),
                                               wanted, context.dialer.surroundings());
  }
  // The toggle stands until the profile itself says something new.
  if (earlier && wants_prebuilds(earlier->spec) == record.prebuilds)
    record.prebuilds = earlier->prebuilds;

  CO_TRY(co_await context.with_store([&](Store& store) {
    return store.catalog().transaction([&]() -> Result<> {
      TRY(apply_policies(context, owner, profile));
      return store.put(record);
    });
  }));
  if (!earlier || !is_alike(*earlier, record)) {
    log::info("deployed", {{"owner", owner}, {"agent", agent}});
    context.journal.announce({.owner = owner,
                              .type = "agent.deployed",
                              .details = json::serialize(json::Object{{"agent", agent}})});
  }
  context.profiles.remember(std::move(record));
  if (!is_direct && context.profiles.granted(owner, agent, wanted) != wanted)
    notes.push_back(Profiles::explain_cut(owner));
  co_await retire_environments(owner, agent, earlier ? earlier->spec.fingerprint : std::nullopt);
  if (const Result<> settled = co_await prebuilds.settle(context.profiles.find(owner, agent));
      !settled) {
    notes.push_back(format("there is no prebuild: {}", settled.error().message));
  }
  co_return notes;
}

// Those that the agent had last, or that were built for it, and that no profile has now or no
// provider that is allowed can boot. One that is still being built goes too, unless it was asked
// for after the one that is deployed.
Async<> Broker::retire_environments(const std::string& owner, const std::string& agent,
                                    std::optional<std::string> last) {
  const Profiles::Handle deployed = context.profiles.find(owner, agent);
  bool is_overtaken = !deployed;
  for (const Build::Handle& build : context.builds.list(owner)) {
    const store::BuildRecord& record = build->record;
    if (record.kind != BuildKind::environment) continue;
    is_overtaken = is_overtaken || record.fingerprint == deployed->spec.fingerprint;
    const bool is_bootable =
        std::ranges::any_of(context.policy.allowed_providers, [&](const std::string& name) {
          return provider::keeper_of_images(name) == record.provider;
        });
    if ((record.agent != agent && record.fingerprint != last) ||
        (is_bootable && context.profiles.with_fingerprint(owner, record.fingerprint)))
      continue;
    if (is_overtaken)
      build->abort(
          {Errc::conflict,
           format("the agent {} has since been deployed with another environment, or removed",
                  agent)});
    ignore(co_await context.builds.supersede(build));
  }
}

Async<Result<>> Broker::toggle_prebuilds(const std::string& owner, const std::string& agent,
                                         bool is_on) {
  const auto turn = co_await deploying_.lock();
  ProfileRecord record = *CO_TRY(context.profiles.require(owner, agent));
  if (is_on && record.spec.repositories.empty()) {
    co_return fail(Errc::invalid_request,
                   "the agent's profile has no `repositories`, so there is nothing to prebuild");
  }
  record.prebuilds = is_on;
  CO_TRY(co_await context.with_store([&](Store& store) { return store.put(record); }));
  context.profiles.remember(std::move(record));
  ignore(co_await prebuilds.settle(context.profiles.find(owner, agent)));
  co_return Result<>{};
}

Async<Result<>> Broker::remove_agent(const std::string& owner, const std::string& agent) {
  const auto turn = co_await deploying_.lock();
  const Profiles::Handle profile = context.profiles.find(owner, agent);
  const auto removed = co_await async::offload(async::Lane::blocking, [&] {
    return workspace::remove_agent(context.repository, owner, agent);
  });
  // A crash may have come between the folders and the profile.
  if (!profile || (!removed && removed.error().code != Errc::not_found)) CO_TRY(removed);
  context.profiles.forget(owner, agent);
  co_await prebuilds.interrupt_poll(owner, agent);
  for (const Build::Handle& build : context.builds.list(owner)) {
    if (build->record.kind != BuildKind::prebuild || build->record.agent != agent) continue;
    build->abort({Errc::conflict, "its agent was removed"});
    co_await build->changed.until([&] { return build->is_over(); });
    CO_TRY(co_await context.builds.supersede(build));
  }
  co_await retire_environments(owner, agent, profile ? profile->spec.fingerprint : std::nullopt);
  for (const store::SecretRecord& secret : context.secrets.list(Secrets::holder(owner, agent))) {
    CO_TRY(co_await context.secrets.remove(secret.owner, secret.name));
  }
  co_return co_await context.with_store(
      [&](Store& store) { return store.erase(ProfileRecord{owner, agent}); });
}

}  // namespace berth::broker
