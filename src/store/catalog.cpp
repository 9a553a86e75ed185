#include "store/catalog.hpp"

#include "base/text.hpp"

namespace berth::store {
namespace {

using Key = WorkspaceKey;

std::string text_of(const tree::Tree& tree) {
  return format("{} {} {}", tree.digest.hex(), tree.totals.entries, tree.totals.bytes);
}

// Text that is not a tree gives a digest that no object has, so it is reported as damage.
tree::Tree tree_from(const std::string& text) {
  auto words = split(text, ' ');
  words.resize(3);
  return {tree::Digest::from_hex(words[0]).value_or(tree::Digest{}),
          {parse_number<std::uint64_t>(words[1]).value_or(0),
           parse_number<std::uint64_t>(words[2]).value_or(0)}};
}

std::int64_t number_from(Row& row) {
  return row.integer().value_or(0);
}

constexpr std::string_view select_workspaces =
    "SELECT owner, name, pool, created_ms, head, last_version, writer, fence, policy, max_bytes "
    "FROM workspaces WHERE";

WorkspaceRecord workspace_from(Row& row) {
  return {.key{row.text(), row.text()},
          .pool = row.text(),
          .created_ms = number_from(row),
          .head = number_from(row),
          .last_version = number_from(row),
          .writer = row.text(),
          .fence = number_from(row),
          .policy = row.text(),
          .max_bytes = row.integer()};
}

constexpr std::string_view select_versions =
    "SELECT number, tree, parent, side, cause, author, note, created_ms, idempotency_key, "
    "request_fingerprint FROM versions WHERE owner = ? AND workspace = ?";

VersionRecord version_from(Row& row) {
  return {.number = number_from(row),
          .tree = tree_from(row.text()),
          .parent = number_from(row),
          .is_side = row.integer() == 1,
          .cause = row.text(),
          .author = row.text(),
          .note = row.text(),
          .created_ms = number_from(row),
          .idempotency_key = row.text(),
          .request_fingerprint = row.text()};
}

constexpr std::string_view select_checkouts =
    "SELECT sandbox, version, tree, fence, offered FROM checkouts "
    "WHERE owner = ? AND workspace = ?";

CheckoutRecord checkout_from(Row& row) {
  CheckoutRecord checkout{row.text(), number_from(row), tree_from(row.text()), number_from(row)};
  if (const std::string offered = row.text(); !offered.empty())
    checkout.offered = tree_from(offered);
  return checkout;
}

ProposalRecord proposal_from(Row& row) {
  return {
      row.text(),      row.text(), row.integer() == 1, tree_from(row.text()), tree_from(row.text()),
      number_from(row)};
}

template <typename Record>
Result<std::vector<Record>> all(Database& database, Record (*record_from)(Row&),
                                std::string_view sql, const std::vector<Value>& parameters) {
  std::vector<Record> records;
  TRY(database.run(sql, parameters, [&](Row& row) { records.push_back(record_from(row)); }));
  return records;
}

template <typename Record>
Result<std::optional<Record>> one(Database& database, Record (*record_from)(Row&),
                                  std::string_view sql, const std::vector<Value>& parameters) {
  std::optional<Record> record;
  TRY(database.run(sql, parameters, [&](Row& row) { record = record_from(row); }));
  return record;
}

}  // namespace

Result<std::optional<WorkspaceRecord>> Catalog::workspace(const Key& key) {
  return one(database_, workspace_from, format("{} owner = ? AND name = ?", select_workspaces),
             {key.owner, key.name});
}

Result<std::vector<WorkspaceRecord>> Catalog::workspaces(const Key& after, std::size_t limit) {
  return all(database_, workspace_from,
             format("{} (owner, name) > (?, ?) ORDER BY owner, name LIMIT ?", select_workspaces),
             {after.owner, after.name, static_cast<std::int64_t>(limit)});
}

Result<> Catalog::check_room_for(const Key& key) {
  // An agent's two folders count as one. A sandbox's own workspaces do not count.
  std::optional<std::int64_t> quota;
  TRY(database_.run(R"(
    WITH counted(name) AS (SELECT replace(name, 'skills:', 'memory:') FROM workspaces
                           WHERE owner = ?1 AND (name NOT LIKE '%:%' OR name LIKE 'memory:%'
                                                 OR name LIKE 'skills:%'))
    SELECT max_workspaces FROM members
    WHERE owner = ?1 AND (?2 NOT LIKE '%:%' OR ?2 LIKE 'memory:%' OR ?2 LIKE 'skills:%')
      AND replace(?2, 'skills:', 'memory:') NOT IN counted
      AND max_workspaces <= (SELECT count(DISTINCT name) FROM counted))",
                    {key.owner, key.name}, [&](Row& row) { quota = row.integer(); }));
  if (!quota) return {};
  return fail(Errc::quota_exceeded,
              "the quota of workspaces for {0} is {1}; remove some, or ask the operator for more "
              "(`berth token set {0} --max-workspaces N`)",
              key.owner, *quota);
}

Result<> Catalog::put(const WorkspaceRecord& workspace) {
  if (!TRY(this->workspace(workspace.key))) TRY(check_room_for(workspace.key));
  // Not REPLACE, which deletes first, and would take the versions with it.
  return database_.run(
      "INSERT INTO workspaces VALUES (?1,?2,?3,?4,?5,?6,?7,?8,?9,?10) ON CONFLICT DO UPDATE SET "
      "head = ?5, last_version = ?6, writer = ?7, fence = ?8, policy = ?9, max_bytes = ?10",
      {workspace.key.owner, workspace.key.name, workspace.pool, workspace.created_ms,
       workspace.head, workspace.last_version, workspace.writer, workspace.fence, workspace.policy,
       or_null(workspace.max_bytes)});
}

Result<> Catalog::erase(const Key& key) {
  return database_.run("DELETE FROM workspaces WHERE owner = ? AND name = ?",
                       {key.owner, key.name});
}

Result<std::optional<VersionRecord>> Catalog::version(const Key& key, std::int64_t number) {
  return one(database_, version_from, format("{} AND number = ?", select_versions),
             {key.owner, key.name, number});
}

Result<std::optional<VersionRecord>> Catalog::version_made_by(const Key& key,
                                                              const std::string& idempotency_key) {
  return one(database_, version_from, format("{} AND idempotency_key = ?", select_versions),
             {key.owner, key.name, idempotency_key});
}

Result<std::vector<VersionRecord>> Catalog::versions(const Key& key, std::int64_t before,
                                                     std::size_t limit) {
  return all(database_, version_from,
             format("{} AND number < ? ORDER BY number DESC LIMIT ?", select_versions),
             {key.owner, key.name, before, static_cast<std::int64_t>(limit)});
}

Result<> Catalog::put(const Key& key, const VersionRecord& version) {
  return database_.run("INSERT INTO versions VALUES (?,?,?,?,?,?,?,?,?,?,?,?)",
                       {key.owner, key.name, version.number, text_of(version.tree), version.parent,
                        std::int64_t{version.is_side}, version.cause, version.author, version.note,
                        version.created_ms, version.idempotency_key, version.request_fingerprint});
}

Result<> Catalog::erase_version(const Key& key, std::int64_t number) {
  return database_.run("DELETE FROM versions WHERE owner = ? AND workspace = ? AND number = ?",
                       {key.owner, key.name, number});
}

Result<std::int64_t> Catalog::erase_old_versions(const Key& key, std::int64_t keep,
                                                 std::int64_t before_ms) {
  std::int64_t count = 0;
  TRY(database_.run(R"(
    DELETE FROM versions
    WHERE owner = ?1 AND workspace = ?2 AND NOT side AND created_ms < ?4
      AND number < (SELECT number FROM versions WHERE owner = ?1 AND workspace = ?2 AND NOT side
                    ORDER BY number DESC LIMIT 1 OFFSET max(?3, 1) - 1)
      AND number NOT IN (SELECT version FROM checkouts WHERE owner = ?1 AND workspace = ?2)
    RETURNING number)",
                    {key.owner, key.name, keep, before_ms}, [&](Row& /*row*/) { ++count; }));
  return count;
}

Result<std::optional<CheckoutRecord>> Catalog::checkout(const Key& key,
                                                        const std::string& sandbox) {
  return one(database_, checkout_from, format("{} AND sandbox = ?", select_checkouts),
             {key.owner, key.name, sandbox});
}

Result<std::optional<CheckoutRecord>> Catalog::any_checkout(const Key& key,
                                                            std::optional<std::int64_t> version) {
  return one(database_, checkout_from,
             format("{} AND version = coalesce(?, version) LIMIT 1", select_checkouts),
             {key.owner, key.name, or_null(version)});
}

Result<> Catalog::put(const Key& key, const CheckoutRecord& checkout) {
  return database_.run(
      "REPLACE INTO checkouts VALUES (?,?,?,?,?,?,?)",
      {key.owner, key.name, checkout.sandbox, checkout.version, text_of(checkout.tree),
       checkout.fence, checkout.offered ? text_of(*checkout.offered) : ""});
}

Result<> Catalog::erase_checkout(const Key& key, const std::string& sandbox) {
  const std::vector<Value> values{key.owner, key.name, sandbox};
  TRY(database_.run(
      "UPDATE proposals SET is_open = 0 WHERE owner = ? AND workspace = ? AND sandbox = ?",
      values));
  return database_.run("DELETE FROM checkouts WHERE owner = ? AND workspace = ? AND sandbox = ?",
                       values);
}

Result<std::vector<ProposalRecord>> Catalog::proposals(const Key& key) {
  return all(database_, proposal_from,
             "SELECT id, sandbox, is_open, base, tree, created_ms FROM proposals "
             "WHERE owner = ? AND workspace = ? ORDER BY created_ms, id",
             {key.owner, key.name});
}

Result<> Catalog::put(const Key& key, const ProposalRecord& proposal) {
  return database_.run(
      "REPLACE INTO proposals VALUES (?,?,?,?,?,?,?,?)",
      {key.owner, key.name, proposal.id, proposal.sandbox, std::int64_t{proposal.is_open},
       text_of(proposal.base), text_of(proposal.tree), proposal.created_ms});
}

Result<> Catalog::erase_proposal(const Key& key, const std::string& id) {
  return database_.run("DELETE FROM proposals WHERE owner = ? AND workspace = ? AND id = ?",
                       {key.owner, key.name, id});
}

Result<std::vector<tree::Digest>> Catalog::roots_in(const std::string& pool) {
  return all(database_, +[](Row& row) { return tree_from(row.text()).digest; }, R"(
    WITH members (owner, workspace) AS (SELECT owner, name FROM workspaces WHERE pool = ?)
    SELECT tree FROM members JOIN versions USING (owner, workspace)
    UNION SELECT tree FROM members JOIN checkouts USING (owner, workspace)
    UNION SELECT offered FROM members JOIN checkouts USING (owner, workspace) WHERE offered != ''
    UNION SELECT tree FROM members JOIN proposals USING (owner, workspace)
    UNION SELECT base FROM members JOIN proposals USING (owner, workspace))",
             {pool});
}

Result<bool> Catalog::has_workspace_in(const std::string& pool) {
  return TRY(one(database_, number_from, "SELECT 1 FROM workspaces WHERE pool = ? LIMIT 1", {pool}))
      .has_value();
}

Result<> Catalog::mark_untidy(const std::string& pool) {
  return database_.run("INSERT INTO untidy_pools (pool) VALUES (?)", {pool});
}

Result<std::int64_t> Catalog::last_mark() {
  return TRY(one(database_, number_from, "SELECT max(number) FROM untidy_pools", {})).value_or(0);
}

Result<std::vector<UntidyPool>> Catalog::untidy_pools() {
  return all(database_, +[](Row& row) { return UntidyPool{row.text(), number_from(row)}; },
             "SELECT pool, max(number) FROM untidy_pools GROUP BY pool", {});
}

Result<> Catalog::mark_tidy(const UntidyPool& pool) {
  return database_.run("DELETE FROM untidy_pools WHERE pool = ? AND number <= ?",
                       {pool.pool, pool.mark});
}

}  // namespace berth::store
