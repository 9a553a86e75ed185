#include <set>

#include "base/text.hpp"
#include "broker/admission.hpp"
#include "broker/sandboxes.hpp"
#include "broker/snapshots.hpp"

namespace berth::broker {
namespace {

constexpr std::size_t max_forks = 1000;

Result<> validate_fork(const ForkRequest& request) {
  if (request.names.empty() == (request.count == 0)) {
    return fail(Errc::invalid_request,
                R"(give either "names" for the forks, or a "count" to have them named)");
  }
  if (request.size() > max_forks) {
    return fail(Errc::too_large, "one call makes {} forks at most; make more from its snapshot",
                max_forks);
  }
  for (std::set<std::string> seen; const std::string& name : request.names) {
    TRY(validate_plain_name("a sandbox's name", name));
    if (!seen.insert(name).second) {
      return fail(Errc::invalid_request, "the name {} is given twice", quote(name));
    }
  }
  return {};
}

StringMap labels_of_fork(const Sandbox& source, const ForkRequest& request) {
  StringMap labels = request.labels;
  labels.insert(source.spec().labels.begin(), source.spec().labels.end());
  return labels;
}

std::string key_of(const Idempotency& idempotency, std::size_t index) {
  return idempotency.key.empty() ? "" : format("{}/{}", idempotency.key, index);
}

}  // namespace

// The forks that an earlier call with this key made. If there are none, checks that these can be.
Result<std::vector<Sandboxes::Handle>> Sandboxes::find_forks(const std::string& owner,
                                                             const ForkRequest& request,
                                                             const Idempotency& idempotency) const {
  std::vector<Handle> forks;
  for (std::size_t index = 0; index < request.size(); ++index) {
    const auto found = by_idempotency_key_.find({owner, key_of(idempotency, index)});
    if (found == by_idempotency_key_.end()) continue;
    if (found->second->record().request_fingerprint != idempotency.fingerprint) {
      return fail(Errc::conflict,
                  "this Idempotency-Key was used for another request; use a new key");
    }
    forks.push_back(found->second);
  }
  if (!forks.empty()) return forks;
  for (const std::string& name : request.names) {
    if (find(owner, name)) {
      return fail(Errc::conflict, "the name {} is taken; choose another", quote(name));
    }
  }
  TRY(check_room_for(owner, request.size()));
  return forks;
}

Async<Result<std::vector<Sandboxes::Handle>>> Sandboxes::fork(Handle source,
                                                              const ForkRequest& request,
                                                              const Idempotency& idempotency) {
  CO_TRY(validate_fork(request));
  CO_TRY(berth::validate(SandboxRequest{.labels = labels_of_fork(*source, request)}));
  CO_TRY(context_.allowed_provider(source->spec().provider));
  if (request.snapshot)
    co_return co_await fork_from(source, *request.snapshot, request, idempotency);

  auto earlier = CO_TRY(find_forks(source->record().owner, request, idempotency));
  if (!earlier.empty()) co_return earlier;
  const store::SnapshotRecord snapshot = CO_TRY(co_await source->snapshot());
  auto forks = co_await fork_from(source, snapshot.id, request, idempotency);
  ignore(co_await remove_snapshot(context_, source->record(), snapshot.id));
  co_return forks;
}

Async<Result<std::vector<Sandboxes::Handle>>> Sandboxes::fork_from(Handle source,
                                                                   const std::string& snapshot_id,
                                                                   const ForkRequest& request,
                                                                   const Idempotency& idempotency) {
  const store::SandboxRecord& origin = source->record();
  const auto description = co_await CO_TRY(context_.provider(origin.spec.provider))->describe();
  const auto find_it = [&](store::Store& store) {
    return find_snapshot(store, origin, snapshot_id);
  };
  const auto snapshot = co_await context_.with_store(find_it);

  // Nothing suspends from here to `add`, so two calls cannot both take one name.
  auto forks = CO_TRY(find_forks(origin.owner, request, idempotency));
  if (!forks.empty()) {
    if (co_await forks.front()->exists()) co_return forks;
    co_return fail(Errc::conflict, "an earlier call with this Idempotency-Key failed; try again");
  }
  SandboxSpec spec = origin.spec;
  spec.labels = labels_of_fork(*source, request);
  if (request.is_by_member) {
    const SandboxRequest alike{.provider = spec.provider, .settings = spec.settings};
    const auto member = CO_TRY(context_.members.find(origin.owner));
    spec.settings.disk_mib =
        CO_TRY(bind_to_quotas(alike, member, context_.policy, description.capabilities))
            .settings.disk_mib;
  }
  std::vector<std::string> notes = origin.notes;
  Grants grants{spec.egress, origin.operators_egress};
  if (request.is_by_member &&
      description.capabilities.egress_path != provider::EgressPath::direct) {
    grants = under_ceiling(context_, origin.owner, {spec.egress});
  }
  if (std::exchange(spec.egress, grants.whole) != grants.whole) {
    notes.push_back(format("the egress that the operator granted to {} does not pass to its forks",
                           origin.name));
  }
  const std::int64_t version = CO_TRY(snapshot).version;
  spec.workspace.name = source->folders().workspace()->key.name;
  const bool is_private = spec.workspace.mode != WorkspaceMode::read_only;
  if (is_private) spec.workspace.mode = WorkspaceMode::fork;
  spec.workspace.version = version;
  // A forked workspace begins with the snapshot's files as its first version.
  const lifecycle::Record life{.restore_point{snapshot->stored_as, is_private ? 1 : version}};

  for (std::size_t index = 0; index < request.size(); ++index) {
    store::SandboxRecord record = draft(
        origin.owner, request.names.empty() ? std::nullopt : std::optional(request.names[index]),
        {key_of(idempotency, index), idempotency.fingerprint});
    record.notes = notes;
    record.operators_egress = grants.operators;
    record.spec = spec;
    record.image_id = source->image() ? source->image()->id : "";
    record.hooks.due = origin.hooks.due;
    if (request.adapt) request.adapt(record);
    forks.push_back(std::make_shared<Sandbox>(context_, std::move(record), source->image(), life,
                                              lifecycle::Presence::none,
                                              description.capabilities.lifecycle));
  }
  const auto fork_feeds = [&](store::Store& store) -> Result<> {
    TRY(find_it(store));
    for (const Handle& fork : forks) {
      TRY(workspace::fork_feeds(context_.repository, origin, snapshot_id, fork->record().name));
    }
    return {};
  };
  CO_TRY(co_await add(forks, fork_feeds, {{"forkedFrom", origin.name}}));
  co_return forks;
}

}  // namespace berth::broker
