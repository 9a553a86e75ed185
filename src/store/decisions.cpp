#include "store/store.hpp"

// The egress log.
namespace berth::store {

Result<> Store::add(const SandboxKey& sandbox, const DecisionRecord& decision) {
  return database_.run(R"(
    INSERT INTO egress_decisions
    SELECT owner, name, ?, ?, ?, ?, ?, ?, ?, ? FROM sandboxes WHERE owner = ? AND name = ? AND id = ?
    ON CONFLICT DO UPDATE SET count = count + excluded.count, last_ms = excluded.last_ms,
                              address = excluded.address, detail = excluded.detail)",
                       {decision.host, decision.port, decision.verdict, decision.address,
                        decision.detail, decision.count, decision.first_ms, decision.last_ms,
                        sandbox.owner, sandbox.name, sandbox.id});
}

Result<> Store::keep_newest_decisions(const SandboxKey& sandbox, std::size_t count) {
  return database_.run(R"(
    DELETE FROM egress_decisions WHERE owner = ?1 AND sandbox = ?2 AND (host, port, verdict) IN (
      SELECT host, port, verdict FROM egress_decisions WHERE owner = ?1 AND sandbox = ?2
      ORDER BY last_ms DESC LIMIT -1 OFFSET ?3))",
                       {sandbox.owner, sandbox.name, static_cast<std::int64_t>(count)});
}

Result<std::vector<DecisionRecord>> Store::decisions(const SandboxKey& sandbox) {
  std::vector<DecisionRecord> found;
  TRY(database_.run(R"(
    SELECT host, port, verdict, address, detail, count, first_ms, last_ms FROM egress_decisions
    WHERE owner = ? AND sandbox = ? ORDER BY last_ms, host, port, verdict)",
                    {sandbox.owner, sandbox.name}, [&](Row& row) {
                      found.push_back({row.text(), row.integer().value_or(0), row.text(),
                                       row.text(), row.text(), row.integer().value_or(0),
                                       row.integer().value_or(0), row.integer().value_or(0)});
                    }));
  return found;
}

}  // namespace berth::store
