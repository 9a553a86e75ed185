#include "broker/sandboxes.hpp"

#include <algorithm>

#include "base/defer.hpp"
#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "broker/admission.hpp"
#include "broker/floor.hpp"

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
  if (find(record.owner, record.name) != sandbox) return;
  by_name_.erase({record.owner, record.name});
  by_id_.erase(record.id);
  by_idempotency_key_.erase({record.owner, record.idempotency_key});
}

Async<Result<Sandboxes::Obtained>> Sandboxes::get_or_create(const Caller& caller,
                                                            const SandboxRequest& request,
                                                            const Idempotency& idempotency) {
  return obtain(caller, request, idempotency, false);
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

Async<Result<Sandboxes::Obtained>> Sandboxes::obtain(const Caller& caller,
                                                     const SandboxRequest& request,
                                                     const Idempotency& idempotency,
                                                     bool ephemeral) {
  CO_TRY(validate(request));
  const std::string& owner = caller.owner;
  const Policy& policy = context_.policy;
  const std::string provider = request.provider.value_or(policy.default_provider);
  provider::Provider* const maker = CO_TRY(context_.allowed_provider(provider));
  const auto member = context_.members.find(owner);
  const bool wants_disk = request.settings.disk_mib || policy.settings.disk_mib ||
                          (member && member->quotas.most.disk_mib);
  const auto description = co_await (wants_disk ? maker->examine() : maker->describe());
  const auto image =
      co_await images_.choose(owner, request.image, provider, description.capabilities);

  if (request.workspace) co_await await_departing_writer(owner, *request.workspace);
  while (const Handle earlier = find_earlier(owner, request, idempotency)) {
    if (co_await earlier->exists()) {
      CO_TRY(check_reusable(*earlier, request, description.capabilities, idempotency, ephemeral));
      co_return Obtained{earlier, !idempotency.key.empty() &&
                                      earlier->record().idempotency_key == idempotency.key};
    }
    forget(earlier);
  }

  // Nothing suspends from here to `add`, so two calls cannot both take one name.
  CO_TRY(check_room_for(owner, 1));
  CO_TRY(check_available(provider, description));
  store::SandboxRecord record =
      CO_TRY(compose(caller, request, idempotency, description, CO_TRY(image)));
  record.ephemeral = ephemeral;
  const auto sandbox =
      std::make_shared<Sandbox>(context_, std::move(record), *image, lifecycle::Record{},
                                lifecycle::Presence::none, description.capabilities.lifecycle);
  CO_TRY(co_await add({&sandbox, 1}, {}, {}));
  co_return Obtained{sandbox, true};
}

Result<store::SandboxRecord> Sandboxes::compose(const Caller& caller, const SandboxRequest& request,
                                                const Idempotency& idempotency,
                                                const provider::Description& description,
                                                const Images::Image& image) {
  if (image && !images_.is_current(image)) {
    return fail(Errc::conflict, "the image {} has just been changed; try again",
                quote(image->name));
  }
  TRY(context_.secrets.check_usable(caller.owner, request.secrets));
  const provider::Capabilities& can = description.capabilities;
  auto [spec, notes] = TRY(
      admit(caller.is_member ? TRY(bind_to_quotas(request, TRY(context_.members.find(caller.owner)),
                                                  context_.policy, can))
                             : request,
            context_.policy, description, image.get()));

  store::SandboxRecord record = draft(caller.owner, request.name, idempotency);
  if (can.egress_path == provider::EgressPath::direct) {
    record.operators_egress = spec.egress;  // It comes with the provider, which the operator chose.
  } else if (request.egress) {
    record.operators_egress =
        TRY(decide_grant(context_, caller, {}, *request.egress, Granting::replace)).operators;
  }
  record.notes = std::move(notes);
  record.spec = std::move(spec);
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
  if (const auto found = by_name_.find({owner, name}); found != by_name_.end())
    return found->second;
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
    log::info("sandbox_removed", {{"sandbox", name}});
  } else {
    log::error("sandbox_not_removed", {{"sandbox", name}, {"error", removed.error().message}});
  }
  co_return removed;
}

Async<std::vector<Result<Report>>> Sandboxes::remove_all(const std::vector<Handle>& sandboxes,
                                                         Removal removal) {
  constexpr int removals_at_once = 8;
  std::vector<Result<Report>> results(sandboxes.size());
  std::size_t next = 0;
  int working = removals_at_once;
  async::Event one_ended;
  const auto work = [&]() -> Async<> {
    const Defer end([&] {
      --working;
      one_ended.notify();
    });
    while (next < sandboxes.size()) {
      const std::size_t index = next++;
      results[index] = co_await remove(sandboxes[index], removal);
    }
  };
  for (int worker = 0; worker < removals_at_once; ++worker) async::spawn(work());
  co_await one_ended.until([&] { return working == 0; });
  co_return results;
}

}  // namespace berth::broker
