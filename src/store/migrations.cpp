#include "store/migrations.hpp"

#include <array>

namespace berth::store {
namespace {

// A step that has been released never changes. Add another.
constexpr std::array<std::string_view, 1> steps{R"(
  CREATE TABLE images (
    id                TEXT PRIMARY KEY,
    owner             TEXT NOT NULL,
    name              TEXT NOT NULL,
    provider          TEXT NOT NULL,
    env               TEXT NOT NULL,  -- JSON: ["NAME=value"]
    working_directory TEXT NOT NULL,
    user              TEXT NOT NULL,
    layers            INTEGER NOT NULL,
    size_bytes        INTEGER NOT NULL,
    created_ms        INTEGER NOT NULL,
    UNIQUE (owner, name)
  ) WITHOUT ROWID;

  CREATE TABLE sandboxes (
    owner               TEXT NOT NULL,
    name                TEXT NOT NULL,
    id                  TEXT NOT NULL,
    phase               TEXT NOT NULL,  -- new, used or removing
    ephemeral           INTEGER NOT NULL,
    created_ms          INTEGER NOT NULL,
    guest_secret        TEXT NOT NULL,
    idempotency_key     TEXT NOT NULL,
    request_fingerprint TEXT NOT NULL,
    notes               TEXT NOT NULL,  -- JSON: ["..."]
    provider            TEXT NOT NULL,
    image               TEXT NOT NULL,
    writable_root       INTEGER NOT NULL,
    user                TEXT NOT NULL,
    working_directory   TEXT NOT NULL,
    env                 TEXT NOT NULL,  -- JSON: {"NAME": "value" or {"base64": "..."}}
    labels              TEXT NOT NULL,  -- JSON: {"key": "value"}
    egress              TEXT NOT NULL,
    cpu_cores           REAL,
    memory_mib          INTEGER,
    max_processes       INTEGER,
    PRIMARY KEY (owner, name)
  ) WITHOUT ROWID;
)"};

}  // namespace

std::span<const std::string_view> schema_migrations() {
  return steps;
}

Result<> migrate(Database& database, std::span<const std::string_view> migrations) {
  std::size_t version = 0;
  TRY(database.run("PRAGMA user_version", {},
                   [&](Row& row) { version = row.integer().value_or(0); }));
  if (version > migrations.size()) {
    return fail(Errc::unsupported,
                "the database has version {}, from a newer berth, and this one knows up to {}; "
                "upgrade berth, or use another BERTH_HOME",
                version, migrations.size());
  }
  if (version == migrations.size()) return {};

  std::string script = "BEGIN IMMEDIATE;";
  for (const auto step : migrations.subspan(version)) script += format("{};", step);
  auto applied =
      database.run_script(script + format("PRAGMA user_version = {}; COMMIT", migrations.size()));
  if (!applied) ignore(database.run_script("ROLLBACK"));
  return applied;
}

}  // namespace berth::store
