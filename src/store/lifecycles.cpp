#include "store/store.hpp"

namespace berth::store {

Result<lifecycle::Record> Store::lifecycle_of(const SandboxRecord& sandbox) {
  lifecycle::Record life;
  const auto read = [&](Row& row) {
    life = {.state = lifecycle::parse_state(row.text()).value_or(lifecycle::State::failed),
            .stop_reason = lifecycle::parse_stop_reason(row.text()).value_or(life.stop_reason),
            .restore_point{row.text(), row.integer().value_or(0)},
            .is_removing = row.integer() == 1,
            .has_booted = row.integer() == 1,
            .is_discarded = row.integer() == 1,
            .is_saved = row.integer() == 1,
            .gave_up_lease = row.integer() == 1,
            .is_in_use = row.integer() == 1,
            .started = row.integer().value_or(0),
            .last_active = row.integer().value_or(0),
            .stopped = row.integer().value_or(0)};
  };
  TRY(database_.run(R"(
    SELECT state, stop_reason, snapshot, snapshot_version, is_removing, has_booted, is_discarded,
           is_saved, gave_up_lease, is_in_use, started_ms, last_active_ms, stopped_ms
    FROM lifecycles WHERE owner = ? AND sandbox = ?)",
                    {sandbox.owner, sandbox.name}, read));
  return life;
}

Result<> Store::put(const SandboxKey& sandbox, const lifecycle::Record& life) {
  const auto flag = [](bool value) { return std::int64_t{value}; };
  return database_.run(
      R"(
    REPLACE INTO lifecycles SELECT owner, name, ?,?,?,?,?,?,?,?,?,?,?,?,?
    FROM sandboxes WHERE owner = ? AND name = ? AND id = ?)",
      {name_of(life.state), name_of(life.stop_reason), life.restore_point.snapshot,
       life.restore_point.version, flag(life.is_removing), flag(life.has_booted),
       flag(life.is_discarded), flag(life.is_saved), flag(life.gave_up_lease), flag(life.is_in_use),
       life.started, life.last_active, life.stopped, sandbox.owner, sandbox.name, sandbox.id});
}

Result<std::vector<SnapshotRecord>> Store::snapshots(const SandboxKey& sandbox) {
  std::vector<SnapshotRecord> found;
  TRY(database_.run(R"(
    SELECT snapshots.id, stored_as, version, snapshots.created_ms, snapshots.idempotency_key
    FROM snapshots JOIN sandboxes ON sandboxes.owner = snapshots.owner AND name = sandbox
    WHERE snapshots.owner = ? AND sandbox = ? AND sandboxes.id = ? ORDER BY 4, 1)",
                    {sandbox.owner, sandbox.name, sandbox.id}, [&](Row& row) {
                      found.push_back({row.text(), row.text(), row.integer().value_or(0),
                                       row.integer().value_or(0), row.text()});
                    }));
  return found;
}

Result<> Store::insert(const SandboxKey& sandbox, const SnapshotRecord& snapshot) {
  return database_.run("INSERT INTO snapshots VALUES (?,?,?,?,?,?,?)",
                       {sandbox.owner, sandbox.name, snapshot.id, snapshot.stored_as,
                        snapshot.version, snapshot.created_ms, snapshot.idempotency_key});
}

Result<> Store::erase_snapshot(const SandboxKey& sandbox, const std::string& id) {
  return database_.run("DELETE FROM snapshots WHERE owner = ? AND sandbox = ? AND id = ?",
                       {sandbox.owner, sandbox.name, id});
}

Result<bool> Store::refers_to(const std::string& snapshot) {
  bool is_found = false;
  TRY(database_.run(R"(
    SELECT 1 FROM snapshots WHERE stored_as = ?1
    UNION ALL SELECT 1 FROM builds WHERE artifact = ?1 AND state IN ('building', 'ready')
    UNION ALL SELECT 1 FROM cleanups WHERE artifact = ?1
    UNION ALL SELECT 1 FROM lifecycles WHERE snapshot = ?1 AND snapshot != '' LIMIT 1)",
                    {snapshot}, [&](Row& /*row*/) { is_found = true; }));
  return is_found;
}

}  // namespace berth::store
