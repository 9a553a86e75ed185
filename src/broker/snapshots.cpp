#include "broker/snapshots.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "workspace/checkouts.hpp"

namespace berth::broker {
namespace {

using store::SnapshotRecord;
using store::Store;

constexpr std::size_t max_snapshots = 1000;

}  // namespace

Async<Result<SnapshotRecord>> keep_snapshot(Context& context, const store::SandboxRecord& sandbox,
                                            const lifecycle::RestorePoint& point,
                                            const std::string& idempotency_key) {
  SnapshotRecord snapshot{point.snapshot, point.snapshot, point.version, unix_time_ms(),
                          idempotency_key};
  CO_TRY(co_await context.with_store([&](Store& store) {
    return store.catalog().transaction([&]() -> Result<> {
      const auto kept = TRY(store.snapshots(sandbox.key()));
      if (std::ranges::count(kept, snapshot.id, &SnapshotRecord::id) > 0) {
        snapshot.id = context.new_id();
      }
      if (kept.size() >= max_snapshots) {
        return fail(Errc::too_large,
                    "the sandbox has its limit of {} snapshots; remove some with `berth snapshot "
                    "{} --rm ID`",
                    max_snapshots, sandbox.name);
      }
      TRY(workspace::pin(context.repository, sandbox, snapshot.id, snapshot.version));
      return store.insert(sandbox.key(), snapshot);
    });
  }));
  context.journal.announce(sandbox, "snapshot.created", {{"snapshot", snapshot.id}});
  co_return snapshot;
}

Async<Result<std::vector<SnapshotRecord>>> list_snapshots(Context& context,
                                                          const store::SandboxRecord& sandbox) {
  co_return co_await context.with_store(
      [&](Store& store) { return store.snapshots(sandbox.key()); });
}

Result<SnapshotRecord> find_snapshot(Store& store, const store::SandboxRecord& sandbox,
                                     const std::string& id) {
  const auto kept = TRY(store.snapshots(sandbox.key()));
  const auto found = std::ranges::find(kept, id, &SnapshotRecord::id);
  if (found != kept.end()) return *found;
  return fail(Errc::not_found,
              "the sandbox has no snapshot {}; `berth snapshot {} --ls` lists them", quote(id),
              sandbox.name);
}

Async<Result<>> remove_snapshot(Context& context, const store::SandboxRecord& sandbox,
                                const std::string& id) {
  provider::Provider& provider = *CO_TRY(context.provider(sandbox.spec.provider));
  std::string stored_as;
  CO_TRY(co_await context.with_store([&](Store& store) {
    return context.repository.freeing_transaction([&]() -> Result<> {
      stored_as = TRY(find_snapshot(store, sandbox, id)).stored_as;
      TRY(workspace::unpin(context.repository, sandbox, id));
      return store.erase_snapshot(sandbox.key(), id);
    });
  }));
  context.journal.announce(sandbox, "snapshot.removed", {{"snapshot", id}});
  ignore(co_await drop_snapshot(context, provider, stored_as));  // Or the next reconciliation does.
  co_return Result<>{};
}

Result<std::vector<std::string>> forget_snapshots(Context& context, Store& store,
                                                  const store::SandboxRecord& sandbox) {
  std::vector<std::string> ids;
  for (SnapshotRecord& snapshot : TRY(store.snapshots(sandbox.key()))) {
    TRY(workspace::unpin(context.repository, sandbox, snapshot.id));
    ids.push_back(std::move(snapshot.stored_as));
  }
  return ids;
}

// A reference is only ever made to a snapshot that is in the making or has one already, so one that
// is found with neither will never get another.
Async<Result<>> drop_snapshot(Context& context, provider::Provider& provider,
                              const std::string& id) {
  if (id.empty() || context.snapshots_in_making.contains(id) || context.version_cache.holds(id))
    co_return Result<>{};
  if (CO_TRY(co_await context.with_store([&](Store& store) { return store.refers_to(id); }))) {
    co_return Result<>{};
  }
  co_return co_await provider.remove_snapshot(id);
}

}  // namespace berth::broker
