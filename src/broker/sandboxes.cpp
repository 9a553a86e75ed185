#include "broker/sandboxes.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "broker/admission.hpp"

namespace berth::broker {
namespace {

constexpr std::size_t max_sandboxes = 100'000;

Result<> check_reusable(const store::SandboxRecord& earlier, const SandboxRequest& request,
                        const Idempotency& idempotency, bool ephemeral) {
  if (!idempotency.key.empty() && earlier.idempotency_key == idempotency.key) {
    if (earlier.request_fingerprint == idempotency.fingerprint) return {};
    return fail(Errc::conflict, "this Idempotency-Key was used for another request; use a new key");
  }
  if (earlier.phase == store::Phase::removing) {
    return fail(Errc::conflict, "the sandbox {} is half removed; remove it again first",
                quote(earlier.name));
  }
  if (ephemeral || earlier.ephemeral) {
    return fail(Errc::conflict, "the name {} is taken; choose another", quote(earlier.name));
  }
  if (const auto field = first_difference(request, earlier.spec)) {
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
      if (sandbox->image() == &image) return sandbox->record().name;
    }
    return std::nullopt;
  };
}

Result<Images::Image> Sandboxes::image_for(const std::string& owner,
                                           const std::string& name) const {
  if (name == host_image) return nullptr;
  return images_.find(owner, name);
}

void Sandboxes::remember(const Handle& sandbox) {
  const auto& record = sandbox->record();
  by_name_[{record.owner, record.name}] = sandbox;
  if (!record.idempotency_key.empty())
    by_idempotency_key_[{record.owner, record.idempotency_key}] = sandbox;
}

void Sandboxes::forget(const Handle& sandbox) {
  const auto& record = sandbox->record();
  if (find(record.owner, record.name) != sandbox) return;
  by_name_.erase({record.owner, record.name});
  by_idempotency_key_.erase({record.owner, record.idempotency_key});
}

Async<Result<>> Sandboxes::recover() {
  auto records =
      CO_TRY(co_await context_.with_store([](store::Store& store) { return store.sandboxes(); }));
  for (auto& record : records) {
    auto image = CO_TRY(image_for(record.owner, record.spec.image));
    const bool is_leftover = record.ephemeral || record.phase == store::Phase::removing;
    const auto sandbox = std::make_shared<Sandbox>(context_, std::move(record), std::move(image));
    remember(sandbox);
    if (!is_leftover) co_await sandbox->adopt();
  }
  co_await remove_leftovers();
  co_return Result<>{};
}

Async<> Sandboxes::remove_leftovers() {
  std::vector<Handle> leftovers;
  for (const auto& [key, sandbox] : by_name_) {
    const auto& record = sandbox->record();
    if (record.ephemeral || record.phase == store::Phase::removing) leftovers.push_back(sandbox);
  }
  for (const Handle& sandbox : leftovers) ignore(co_await remove(sandbox));
}

Async<Result<Sandboxes::Obtained>> Sandboxes::get_or_create(const std::string& owner,
                                                            const SandboxRequest& request,
                                                            const Idempotency& idempotency) {
  return obtain(owner, request, idempotency, false);
}

Async<Result<Sandboxes::Handle>> Sandboxes::create_ephemeral(const std::string& owner,
                                                             const SandboxRequest& request) {
  co_return CO_TRY(co_await obtain(owner, request, {}, true)).sandbox;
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
    return entry.second->is_closing() && entry.first.first == owner && choice.name == workspace &&
           choice.mode == WorkspaceMode::write;
  });
  if (writer == by_name_.end()) co_return;
  const Handle sandbox = writer->second;
  co_await sandbox->exists();
}

Async<Result<Sandboxes::Obtained>> Sandboxes::obtain(const std::string& owner,
                                                     const SandboxRequest& request,
                                                     const Idempotency& idempotency,
                                                     bool ephemeral) {
  CO_TRY(validate(request));
  const Policy& policy = context_.policy;
  const auto description =
      co_await CO_TRY(context_.allowed_provider(request.provider.value_or(policy.default_provider)))
          ->describe();

  if (request.workspace) co_await await_departing_writer(owner, *request.workspace);
  while (const Handle earlier = find_earlier(owner, request, idempotency)) {
    if (co_await earlier->exists()) {
      CO_TRY(check_reusable(earlier->record(), request, idempotency, ephemeral));
      co_return Obtained{earlier, !idempotency.key.empty() &&
                                      earlier->record().idempotency_key == idempotency.key};
    }
    forget(earlier);
  }

  // Nothing suspends from here to `remember`, so two calls cannot both take one name.
  if (by_name_.size() >= max_sandboxes) {
    co_return fail(Errc::busy, "the broker has its limit of {} sandboxes; remove some",
                   max_sandboxes);
  }
  const std::string usual_image(description.capabilities.images ? policy.default_image
                                                                : host_image);
  auto image = CO_TRY(image_for(owner, request.image.value_or(usual_image)));
  auto [spec, notes] = CO_TRY(admit(request, policy, description, image.get()));
  const std::string id = random_hex(8);
  store::SandboxRecord record{.owner = owner,
                              .name = request.name.value_or("sb-" + id),
                              .id = id,
                              .ephemeral = ephemeral,
                              .created_ms = unix_time_ms(),
                              .guest_secret = random_hex(32),
                              .idempotency_key = idempotency.key,
                              .request_fingerprint = idempotency.fingerprint,
                              .notes = std::move(notes),
                              .spec = std::move(spec)};
  const auto sandbox = std::make_shared<Sandbox>(context_, std::move(record), std::move(image));
  remember(sandbox);
  if (const auto saved = co_await sandbox->save(); !saved) {
    forget(sandbox);
    co_return Failure(saved.error());
  }
  log::info("sandbox_created", {{"sandbox", sandbox->record().name},
                                {"id", id},
                                {"owner", owner},
                                {"provider", sandbox->spec().provider}});
  co_return Obtained{sandbox, true};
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
  for (const auto& [key, sandbox] : by_name_) {
    if (key.first == owner) sandboxes.push_back(sandbox);
  }
  return sandboxes;
}

std::vector<Sandboxes::Handle> Sandboxes::needing_round() const {
  std::vector<Handle> sandboxes;
  for (const auto& [key, sandbox] : by_name_) {
    if (sandbox->needs_round()) sandboxes.push_back(sandbox);
  }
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

}  // namespace berth::broker
