#include "store/columns.hpp"
#include "store/store.hpp"

// Members, sessions and secrets.
namespace berth::store {

Result<std::vector<MemberRecord>> Store::members() {
  std::vector<MemberRecord> found;
  TRY(database_.run("SELECT * FROM members", {}, [&](Row& row) {
    found.push_back({.name = row.text(),
                     .token_digest = row.text(),
                     .created_ms = row.integer().value_or(0),
                     .rotated_ms = row.integer().value_or(0),
                     .egress_ceiling{parse_egress_mode(row.text()).value_or(EgressMode::off),
                                     list_from(row.text())},
                     .quotas{row.integer().value_or(0),
                             row.integer().value_or(0),
                             row.integer().value_or(0),
                             {.cpu_cores = row.real(),
                              .memory_mib = row.integer(),
                              .max_processes = row.integer(),
                              .disk_mib = row.integer()}}});
  }));
  return found;
}

Result<> Store::put(const MemberRecord& member) {
  const auto& [sandboxes, workspaces, images, most] = member.quotas;
  return database_.run(
      "INSERT OR REPLACE INTO members VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?)",
      {member.name, member.token_digest, member.created_ms, member.rotated_ms,
       name_of(member.egress_ceiling.mode), to_json(member.egress_ceiling.allow), sandboxes,
       workspaces, images, or_null(most.cpu_cores), or_null(most.memory_mib),
       or_null(most.max_processes), or_null(most.disk_mib)});
}

Result<> Store::erase(const MemberRecord& member) {
  return database_.transaction([&]() -> Result<> {
    // Emptied and not erased, since a reader takes a missing number for a gap.
    TRY(
        database_.run("UPDATE events SET owner = '', sandbox = '', sandbox_id = '', details = '{}' "
                      "WHERE owner = ?",
                      {member.name}));
    TRY(database_.run("DELETE FROM templates WHERE owner = ?", {member.name}));
    TRY(database_.run("DELETE FROM sessions WHERE owner = ?", {member.name}));
    return database_.run("DELETE FROM members WHERE owner = ?", {member.name});
  });
}

Result<std::vector<SessionRecord>> Store::sessions() {
  std::vector<SessionRecord> found;
  TRY(database_.run("SELECT * FROM sessions", {}, [&](Row& row) {
    found.push_back({row.text(), row.text(), row.text(), row.text(), row.integer().value_or(0)});
  }));
  return found;
}

Result<> Store::put(const SessionRecord& session) {
  return database_.run(
      "INSERT INTO sessions VALUES (?,?,?,?,?)",
      {session.digest, session.csrf_digest, session.owner, session.token_seal, session.expires_ms});
}

Result<> Store::erase(const SessionRecord& session) {
  return database_.run("DELETE FROM sessions WHERE digest = ?", {session.digest});
}

Result<std::vector<SecretRecord>> Store::secrets() {
  std::vector<SecretRecord> found;
  TRY(database_.run("SELECT * FROM secrets", {}, [&](Row& row) {
    found.push_back({row.text(), row.text(), row.text(), list_from(row.text()), row.text(),
                     row.text(), row.integer().value_or(0)});
  }));
  return found;
}

Result<> Store::put(const SecretRecord& secret) {
  return database_.run("INSERT OR REPLACE INTO secrets VALUES (?,?,?,?,?,?,?)",
                       {secret.owner, secret.name, secret.sealed, to_json(secret.hosts),
                        secret.header, secret.username, secret.updated_ms});
}

Result<> Store::erase(const SecretRecord& secret) {
  return database_.run("DELETE FROM secrets WHERE owner = ? AND name = ?",
                       {secret.owner, secret.name});
}

}  // namespace berth::store
