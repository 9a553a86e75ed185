#include "broker/sandboxes.hpp"

#include <algorithm>

#include "async/crew.hpp"
#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "broker/admission.hpp"
#include "broker/floor.hpp"
#include "workspace/agents.hpp"

namespace berth::broker {
namespace {

constexpr std::size_t max_sandboxes = 100'000;

Result<> check_reusable(const Sandbox& sandbox, const SandboxRequest& request,
                        const provider::Capabilities& can, const Idempotency& idempotency,
                        bool ephemeral) {
  const store::SandboxRecord& earlier = sandbox.record();
  if (!idempotency.key.empty() && earlier.idempotency_key == idempotency.key) {
    if (earlier.request_fingerprint == idempotency.fingerprint) return {};
    return fail(Errc::conflict, "this Idempotency-Key was used for another request; use a new key");
  }
  if (sandbox.is_removing()) {
    return fail(Errc::conflict, "the sandbox {} is half removed; remove it again first",
                quote(earlier.name));
  }
  if (ephemeral || earlier.ephemeral) {
    return fail(Errc::conflict, "the name {} is taken; choose another", quote(earlier.name));
  }
  if (const auto field = first_difference(request, earlier.spec, can.limits_lifetime)) {
    return fail(Errc::conflict,
                "the sandbox {} exists with another {}; leave that out, choose another name, or "
                "remove the sandbox",
                quote(earlier.name), *field);
  }
  return {};
}

}  // namespace

Sandboxes::Sandboxes(Context& context, Images& images) : context_(context), images_(images) {
  images_.find_user = [this](const store::ImageRecord& image) -> std::optional<std::string> {
    for (const auto& [key, sandbox] : by_name_) {
      if (sandbox->image().get() != &image) continue;
      return key.first == image.owner ? key.second : format("{}/{}", key.first, key.second);
    }
    return std::nullopt;
  };
}

void Sandboxes::remember(const Handle& sandbox) {
  const auto& record = sandbox->record();
  by_name_[{record.owner, record.name}] = by_id_[record.id] = sandbox;
  if (!record.idempotency_key.empty())
    by_idempotency_key_[{record.owner, record.idempotency_key}] = sandbox;
}

void Sandboxes::forget(const Handle& sandbox) {
  const auto& record = sandbox->record();
  if (with_id(record.id) != sandbox) return;
  by_name_.erase({record.owner, record.name});
  by_id_.erase(record.id);
  by_idempotency_key_.erase({record.owner, record.idempotency_key});
}

Async<Result<Sandboxes::Obtained>> Sandboxes::get_or_create(const Caller& caller,
                                                            const SandboxRequest& request,
                                                            const Idempotency& idempotency,
                                                            Adapt adapt) {
  return obtain(caller, request, idempotency, false, std::move(adapt));
}

Async<Result<Sandboxes::Handle>> Sandboxes::create_ephemeral(const Caller& caller,
                                                             const SandboxRequest& request) {
  co_return CO_TRY(co_await obtain(caller, request, {}, true)).sandbox;
}

Sandboxes::Handle Sandboxes::find_earlier(const std::string& owner, const SandboxRequest& request,
                                          const Idempotency& idempotency) const {
  const auto repeated = by_idempotency_key_.find({owner, idempotency.key});
  if (repeated != by_idempotency_key_.end()) return repeated->second;
  const auto named = by_name_.find({owner, request.name.value_or("")});
  return named != by_name_.end() ? named->second : nullptr;
}

// A run whose client has gone is still being saved for a moment, and the client may be back first.
Async<> Sandboxes::await_departing_writer(const std::string& owner, const std::string& workspace) {
  const auto writer = std::ranges::find_if(by_name_, [&](const auto& entry) {
    const WorkspaceChoice& choice = entry.second->spec().workspace;
    return entry.second->is_giving_up_lease() && entry.first.first == owner &&
           choice.name == workspace && choice.mode == WorkspaceMode::write;
  });
  if (writer == by_name_.end()) co_return;
  const Handle sandbox = writer->second;
  co_await sandbox->exists();
}

Async<Result<Sandboxes::Obtained>> Sandboxes::obtain(const Caller& caller, SandboxRequest asked,
                                                     const Idempotency& idempotency, bool ephemeral,
                                                     Adapt adapt) {
  CO_TRY(validate(asked));
  const std::string& owner = caller.owner;
  if (asked.isolation && !asked.provider)
    asked.provider = CO_TRY(co_await choose_provider(context_, *asked.isolation));
  const SandboxRequest request = context_.profiles.expand(owner, asked);
  const std::string provider = request.provider.value_or(context_.policy.default_provider);
  const auto description = CO_TRY(co_await describe_for(context_, owner, request));
  const auto image = co_await images_.choose(owner, request, description.capabilities);

  if (request.workspace) co_await await_departing_writer(owner, *request.workspace);
  while (const Handle earlier = find_earlier(owner, request, idempotency)) {
    if (co_await earlier->exists()) {
      // By what was asked, so that a new profile does not turn away the sandboxes of the old.
      CO_TRY(check_reusable(*earlier, asked, description.capabilities, idempotency, ephemeral));
      co_return Obtained{earlier, !idempotency.key.empty() &&
                                      earlier->record().idempotency_key == idempotency.key};
    }
    forget(earlier);
  }

  // Nothing suspends from here to `add`, so two calls cannot both take one name.
  CO_TRY(check_room_for(owner, 1));
  CO_TRY(check_available(provider, description));
  store::SandboxRecord record =
      CO_TRY(compose(caller, asked, request, idempotency, description, CO_TRY(image)));
  record.ephemeral = ephemeral;
  context_.spares.lend(record);
  if (adapt) adapt(record);
  const auto sandbox =
      std::make_shared<Sandbox>(context_, std::move(record), *image, lifecycle::Record{},
                                lifecycle::Presence::none, description.capabilities.lifecycle);
  // An agent that exists keeps the policies that it was deployed with, or given since.
  const auto make_agent = [&](store::Store& /*store*/) {
    const bool has_policies = request.agent && (request.memory_policy || request.skills_policy);
    if (!has_policies || workspace::find_agent(context_.repository, owner, *request.agent))
      return Result<>{};
    return apply_policies(context_, owner, request);
  };
  CO_TRY(co_await add({&sandbox, 1}, make_agent, {}));
  co_return Obtained{sandbox, true};
}

Async<Result<Sandboxes::Handle>> Sandboxes::create_for_build(const std::string& owner,
                                                             const Plan& plan,
                                                             Assignment assignment) {
  CO_TRY(check_room_for(owner, 1));
  store::SandboxRecord record = draft(owner, "build-" + random_hex(6), {});
  record.ephemeral = true;
  record.spec = plan.spec;
  record.spec.repositories.clear();
  record.spec.labels.clear();
  record.spec.settings.sandbox_timeout_ms.reset();
  record.spec.idle_timeout_ms = 0;
  record.secrets_agent = std::exchange(record.spec.agent, "");  // It gets no /memory.
  record.operators_egress = context_.profiles.operators_grant(owner, plan.spec.agent);
  record.image_id = plan.image ? plan.image->id : "";
  const auto sandbox =
      std::make_shared<Sandbox>(context_, std::move(record), plan.image, lifecycle::Record{},
                                lifecycle::Presence::none, plan.can.lifecycle);
  sandbox->assignment = std::move(assignment);
  CO_TRY(co_await add({&sandbox, 1}, {}, {}));
  co_return sandbox;
}

Result<store::SandboxRecord> Sandboxes::compose(const Caller& caller, const SandboxRequest& asked,
                                                SandboxRequest request,
                                                const Idempotency& idempotency,
                                                const provider::Description& description,
                                                const Images::Image& image) {
  if (image && !images_.is_current(image)) {
    return fail(Errc::conflict, "the image {} has just been changed; try again",
                quote(image->name));
  }
  const std::string agent = request.agent.value_or("");
  StringMap sealed_env = TRY(context_.profiles.forward(caller.owner, request));
  TRY(context_.secrets.check_usable(Secrets::holder(caller.owner, agent), request.secrets));
  TRY(context_.secrets.check_size(Secrets::holder(caller.owner, agent), request.secrets));
  const bool is_direct = description.capabilities.egress_path == provider::EgressPath::direct;
  const EgressGrant wanted = request.egress.value_or(EgressGrant{});
  const bool is_profiles = request.egress && !asked.egress;
  if (is_profiles && !is_direct)
    request.egress = context_.profiles.granted(caller.owner, agent, wanted);
  if (is_profiles && is_direct && asked.provider) request.egress.reset();  // The choice accepts it.
  auto [spec, notes] = TRY(admit_for(context_, caller, request, description, image.get()));
  if (is_profiles && !is_direct && spec.egress != wanted)
    notes.push_back(Profiles::explain_cut(caller.owner));

  store::SandboxRecord record = draft(caller.owner, request.name, idempotency);
  if (is_direct) {
    record.operators_egress = spec.egress;  // It comes with the provider, which the operator chose.
  } else if (request.egress) {
    const Grants deployed{.operators = context_.profiles.operators_grant(caller.owner, agent)};
    const Caller granter{caller.owner, caller.is_member || is_profiles};
    record.operators_egress =
        TRY(decide_grant(context_, granter, deployed, *request.egress, Granting::replace))
            .operators;
  }
  record.notes = std::move(notes);
  record.spec = std::move(spec);
  record.spec.sealed_env = std::move(sealed_env);
  record.image_id = image ? image->id : "";
  return record;
}

Result<> Sandboxes::check_room_for(const std::string& owner, std::size_t count) const {
  if (owner != operator_owner) {
    TRY(context_.members.check_quota(owner, &store::Quotas::sandboxes,
                                     static_cast<std::int64_t>(list(owner).size() + count)));
  }
  if (by_name_.size() + count <= max_sandboxes) return check_floor(context_);
  return fail(Errc::busy, "the broker has its limit of {} sandboxes; remove some", max_sandboxes);
}

store::SandboxRecord Sandboxes::draft(const std::string& owner,
                                      const std::optional<std::string>& name,
                                      const Idempotency& idempotency) const {
  const std::string own_part = random_hex(8);
  return {.owner = owner,
          .name = name.value_or("sb-" + own_part),
          .id = context_.identity + own_part,
          .created_ms = unix_time_ms(),
          .guest_secret = random_hex(32),
          .idempotency_key = idempotency.key,
          .request_fingerprint = idempotency.fingerprint};
}

Async<Result<>> Sandboxes::add(std::span<const Handle> sandboxes,
                               const std::function<Result<>(store::Store&)>& first,
                               const json::Object& details) {
  for (const Handle& sandbox : sandboxes) remember(sandbox);
  const auto enrolled = co_await Sandbox::enrol(context_, sandboxes, first);
  for (const Handle& sandbox : sandboxes) {
    const store::SandboxRecord& record = sandbox->record();
    if (!enrolled) forget(sandbox);
    if (!enrolled) continue;
    context_.journal.announce(record, "sandbox.created", details);
    log::info("sandbox_created", {{"sandbox", record.name},
                                  {"id", record.id},
                                  {"owner", record.owner},
                                  {"provider", record.spec.provider}});
  }
  co_return enrolled;
}

Result<Sandboxes::Handle> Sandboxes::find(const std::string& owner, const std::string& name) const {
  if (const auto found = by_name_.find({owner, name}); found != by_name_.end()) {
    if (!found->second->assignment) return found->second;
    return fail(Errc::forbidden,
                "the sandbox {} is at work for {}; `berth build ls` lists the builds", quote(name),
                found->second->assignment->purpose);
  }
  return fail(Errc::sandbox_not_found,
              "there is no sandbox {}; `berth ls` lists them, and `berth create` makes one",
              quote(name));
}

std::vector<Sandboxes::Handle> Sandboxes::list(const std::string& owner) const {
  std::vector<Handle> sandboxes;
  for (auto next = by_name_.lower_bound({owner, ""});
       next != by_name_.end() && next->first.first == owner; ++next) {
    sandboxes.push_back(next->second);
  }
  return sandboxes;
}

Sandboxes::Handle Sandboxes::with_id(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? found->second : nullptr;
}

std::vector<Sandboxes::Handle> Sandboxes::all() const {
  std::vector<Handle> sandboxes;
  sandboxes.reserve(by_name_.size());
  for (const auto& [key, sandbox] : by_name_) sandboxes.push_back(sandbox);
  return sandboxes;
}

Async<Result<Report>> Sandboxes::remove(Handle sandbox, Removal removal) {
  const std::string& name = sandbox->record().name;
  auto removed = co_await sandbox->remove(removal);
  if (removed) {
    forget(sandbox);
    if (sandbox->image()) context_.cleanups.wake();
    log::info("sandbox_removed", {{"sandbox", name}});
  } else {
    log::error("sandbox_not_removed", {{"sandbox", name}, {"error", removed.error().message}});
  }
  co_return removed;
}

Async<std::vector<Result<Report>>> Sandboxes::remove_all(const std::vector<Handle>& sandboxes,
                                                         Removal removal) {
  constexpr std::size_t removals_at_once = 8;
  std::vector<Result<Report>> results(sandboxes.size());
  co_await async::for_each_index(sandboxes.size(), removals_at_once,
                                 [&](std::size_t index) -> Async<> {
                                   results[index] = co_await remove(sandboxes[index], removal);
                                 });
  co_return results;
}

}  // namespace berth::broker
