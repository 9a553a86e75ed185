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
    UNIQUE (owner, name, provider)
  ) WITHOUT ROWID;

  CREATE TABLE sandboxes (
    owner               TEXT NOT NULL,
    name                TEXT NOT NULL,
    id                  TEXT NOT NULL,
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
    image_id            TEXT NOT NULL,  -- Empty for the host image.
    egress              TEXT NOT NULL,
    egress_allow        TEXT NOT NULL,  -- JSON: ["HOST[:PORT]"]
    operators_egress    TEXT NOT NULL,  -- The part of those two that the operator gave.
    operators_allow     TEXT NOT NULL,
    secrets             TEXT NOT NULL,  -- JSON: ["NAME"]
    disk_mib            INTEGER,
    memory_reserved_mib INTEGER,
    swap_mib            INTEGER,
    wants_vm            INTEGER NOT NULL,
    stores_work         INTEGER NOT NULL,
    cpu_cores           REAL,
    memory_mib          INTEGER,
    max_processes       INTEGER,
    workspace           TEXT NOT NULL,  -- Empty for a new private one.
    workspace_mode      TEXT NOT NULL,
    workspace_version   INTEGER,
    workspace_path      TEXT NOT NULL,
    agent               TEXT NOT NULL,
    sandbox_timeout_ms  INTEGER,
    idle_timeout_ms     INTEGER,
    repositories        TEXT NOT NULL,  -- Empty, or JSON as in the API: {"repositories", "hooks"}
    sealed_env          TEXT NOT NULL,  -- JSON: {"NAME": "sealed value"}
    hooks_due           TEXT NOT NULL,  -- src/store/builds.hpp explains these.
    hooks_are_pending   INTEGER NOT NULL,
    hooks_prebuild      TEXT NOT NULL,
    term_ends_ms        INTEGER NOT NULL,  -- src/store/store.hpp explains these.
    term_ending         TEXT NOT NULL,
    term_is_over        INTEGER NOT NULL,
    e2b                 TEXT NOT NULL,  -- Empty, or JSON: src/api/e2b/identity.cpp has the fields.
    PRIMARY KEY (owner, name)
  ) WITHOUT ROWID;

  -- src/lifecycle/record.hpp explains these. A sandbox that has no row has never been used.
  CREATE TABLE lifecycles (
    owner            TEXT NOT NULL,
    sandbox          TEXT NOT NULL,
    state            TEXT NOT NULL,
    stop_reason      TEXT NOT NULL,
    snapshot         TEXT NOT NULL,
    snapshot_version INTEGER NOT NULL,
    is_removing      INTEGER NOT NULL,
    has_booted       INTEGER NOT NULL,
    is_discarded     INTEGER NOT NULL,
    is_saved         INTEGER NOT NULL,
    gave_up_lease    INTEGER NOT NULL,
    is_in_use        INTEGER NOT NULL,
    started_ms       INTEGER NOT NULL,
    last_active_ms   INTEGER NOT NULL,
    stopped_ms       INTEGER NOT NULL,
    PRIMARY KEY (owner, sandbox),
    FOREIGN KEY (owner, sandbox) REFERENCES sandboxes ON DELETE CASCADE
  ) WITHOUT ROWID;
  CREATE INDEX lifecycles_by_snapshot ON lifecycles (snapshot) WHERE snapshot != '';

  -- Those that users asked for. Each has checkouts, as the sandbox NAME@ID, that hold its versions.
  CREATE TABLE snapshots (
    owner           TEXT NOT NULL,
    sandbox         TEXT NOT NULL,
    id              TEXT NOT NULL,
    stored_as       TEXT NOT NULL,  -- The provider's id, shared by those with no change between.
    version         INTEGER NOT NULL,
    created_ms      INTEGER NOT NULL,
    idempotency_key TEXT NOT NULL,
    PRIMARY KEY (owner, sandbox, id),
    FOREIGN KEY (owner, sandbox) REFERENCES sandboxes ON DELETE CASCADE
  ) WITHOUT ROWID;
  CREATE INDEX snapshots_by_stored_as ON snapshots (stored_as);

  -- The Idempotency-Keys of background commands, which a machine forgets when it stops.
  CREATE TABLE command_keys (
    owner       TEXT NOT NULL,
    sandbox     TEXT NOT NULL,
    key         TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    created_ms  INTEGER NOT NULL,
    PRIMARY KEY (owner, sandbox, key),
    FOREIGN KEY (owner, sandbox) REFERENCES sandboxes ON DELETE CASCADE
  ) WITHOUT ROWID;
  CREATE INDEX command_keys_by_age ON command_keys (created_ms);

  -- The steps of each sandbox's last boot.
  CREATE TABLE hook_runs (
    owner       TEXT NOT NULL,
    sandbox     TEXT NOT NULL,
    number      INTEGER NOT NULL,
    phase       TEXT NOT NULL,
    repository  TEXT NOT NULL,
    failure     TEXT NOT NULL,  -- Empty if it succeeded.
    duration_ms INTEGER NOT NULL,
    log         TEXT NOT NULL,
    PRIMARY KEY (owner, sandbox, number),
    FOREIGN KEY (owner, sandbox) REFERENCES sandboxes ON DELETE CASCADE
  ) WITHOUT ROWID;

  CREATE TABLE profiles (
    owner            TEXT NOT NULL,
    agent            TEXT NOT NULL,
    spec             TEXT NOT NULL,  -- JSON, as `berth compile --json` prints it.
    operators_egress TEXT NOT NULL,  -- What the operator granted by deploying it.
    operators_allow  TEXT NOT NULL,
    prebuilds        INTEGER NOT NULL,
    deployed_ms      INTEGER NOT NULL,
    PRIMARY KEY (owner, agent)
  ) WITHOUT ROWID;

  CREATE TABLE builds (
    id            TEXT PRIMARY KEY,
    owner         TEXT NOT NULL,
    kind          TEXT NOT NULL,
    provider      TEXT NOT NULL,
    agent         TEXT NOT NULL,
    image         TEXT NOT NULL,
    fingerprint   TEXT NOT NULL,
    state         TEXT NOT NULL,
    phase         TEXT NOT NULL,
    error         TEXT NOT NULL,
    artifact      TEXT NOT NULL,
    artifact_kind TEXT NOT NULL,
    commits       TEXT NOT NULL,
    created_ms    INTEGER NOT NULL,
    started_ms    INTEGER NOT NULL,
    finished_ms   INTEGER NOT NULL
  ) WITHOUT ROWID;
  CREATE INDEX builds_by_artifact ON builds (artifact);

  -- What is still to be removed from a provider.
  CREATE TABLE cleanups (
    artifact      TEXT PRIMARY KEY,
    artifact_kind TEXT NOT NULL,
    provider      TEXT NOT NULL,
    owner         TEXT NOT NULL,
    name          TEXT NOT NULL,
    since_ms      INTEGER NOT NULL
  ) WITHOUT ROWID;

  CREATE TABLE events (
    number     INTEGER PRIMARY KEY,  -- The newest is never erased, so none is used twice.
    owner      TEXT NOT NULL,
    time_ms    INTEGER NOT NULL,
    type       TEXT NOT NULL,
    sandbox    TEXT NOT NULL,
    sandbox_id TEXT NOT NULL,
    details    TEXT NOT NULL         -- A JSON object.
  );

  -- One row for each different decision, however often it was made.
  CREATE TABLE egress_decisions (
    owner    TEXT NOT NULL,
    sandbox  TEXT NOT NULL,
    host     TEXT NOT NULL,
    port     INTEGER NOT NULL,  -- 0 for the lookup of a name.
    verdict  TEXT NOT NULL,
    address  TEXT NOT NULL,
    detail   TEXT NOT NULL,
    count    INTEGER NOT NULL,
    first_ms INTEGER NOT NULL,
    last_ms  INTEGER NOT NULL,
    PRIMARY KEY (owner, sandbox, host, port, verdict),
    FOREIGN KEY (owner, sandbox) REFERENCES sandboxes ON DELETE CASCADE
  ) WITHOUT ROWID;

  CREATE TABLE members (
    owner          TEXT PRIMARY KEY,
    token_digest   TEXT NOT NULL,  -- Empty once revoked, until all that it owned is gone.
    created_ms     INTEGER NOT NULL,
    rotated_ms     INTEGER NOT NULL,
    egress         TEXT NOT NULL,
    egress_allow   TEXT NOT NULL,
    max_sandboxes  INTEGER NOT NULL,
    max_workspaces INTEGER NOT NULL,
    max_images     INTEGER NOT NULL,
    cpu_cores      REAL,
    memory_mib     INTEGER,
    max_processes  INTEGER,
    disk_mib       INTEGER
  ) WITHOUT ROWID;

  CREATE TABLE secrets (
    owner      TEXT NOT NULL,  -- '*' for the deployment, and OWNER/AGENT for one agent.
    name       TEXT NOT NULL,
    sealed     TEXT NOT NULL,
    hosts      TEXT NOT NULL,  -- JSON: ["HOST[:PORT]"]
    header     TEXT NOT NULL,
    username   TEXT NOT NULL,
    updated_ms INTEGER NOT NULL,
    PRIMARY KEY (owner, name)
  ) WITHOUT ROWID;

  -- One row.
  CREATE TABLE deployment (
    identity           TEXT NOT NULL,  -- Begins the id of each machine and snapshot.
    cpu_cores          REAL,
    memory_mib         INTEGER,
    max_processes      INTEGER,
    sandbox_timeout_ms INTEGER,
    disk_mib           INTEGER,
    authority          TEXT NOT NULL DEFAULT ''  -- Sealed: the CA's key and certificate, as PEM.
  );
  INSERT INTO deployment (identity) VALUES (lower(hex(randomblob(4))));

  -- One row: where the packs are. docs/storage-format.md explains the claims.
  CREATE TABLE placement (
    id              TEXT NOT NULL,                -- Their folder in a bucket.
    place           TEXT NOT NULL DEFAULT '',     -- local or s3, once a broker has chosen.
    has_leftovers   INTEGER NOT NULL DEFAULT 0,   -- A move may have left packs in the other.
    claim           TEXT NOT NULL DEFAULT '',
    inherited_claim TEXT NOT NULL DEFAULT ''
  );
  INSERT INTO placement (id) VALUES (lower(hex(randomblob(8))));

  -- Images that came with a backup, which holds only their rows.
  CREATE TABLE restored_images (id TEXT PRIMARY KEY) WITHOUT ROWID;

  -- A tree is written as "DIGEST ENTRIES BYTES".
  CREATE TABLE workspaces (
    owner        TEXT NOT NULL,
    name         TEXT NOT NULL,
    pool         TEXT NOT NULL,     -- Its folder in the blob store, which its forks share.
    created_ms   INTEGER NOT NULL,
    head         INTEGER NOT NULL,  -- 0 until it has a version.
    last_version INTEGER NOT NULL,
    writer       TEXT NOT NULL,     -- The sandbox that holds the lease, if any.
    fence        INTEGER NOT NULL,  -- Rises whenever the lease is given or taken away.
    policy       TEXT NOT NULL,     -- Of an agent's folder: read-only, write or review.
    max_bytes    INTEGER,
    PRIMARY KEY (owner, name)
  ) WITHOUT ROWID;
  CREATE INDEX workspaces_by_pool ON workspaces (pool);

  CREATE TABLE versions (
    owner               TEXT NOT NULL,
    workspace           TEXT NOT NULL,
    number              INTEGER NOT NULL,
    tree                TEXT NOT NULL,
    parent              INTEGER NOT NULL,
    side                INTEGER NOT NULL,
    cause               TEXT NOT NULL,
    author              TEXT NOT NULL,
    note                TEXT NOT NULL,
    created_ms          INTEGER NOT NULL,
    idempotency_key     TEXT NOT NULL,
    request_fingerprint TEXT NOT NULL,
    PRIMARY KEY (owner, workspace, number),
    FOREIGN KEY (owner, workspace) REFERENCES workspaces ON DELETE CASCADE
  ) WITHOUT ROWID;

  -- What a sandbox's copy of a workspace was last known to hold.
  CREATE TABLE checkouts (
    owner     TEXT NOT NULL,
    workspace TEXT NOT NULL,
    sandbox   TEXT NOT NULL,
    version   INTEGER NOT NULL,
    tree      TEXT NOT NULL,
    fence     INTEGER NOT NULL,  -- 0 if it never held the lease.
    offered   TEXT NOT NULL,     -- A tree of which the copy may have been given any part, or empty.
    PRIMARY KEY (owner, workspace, sandbox),
    FOREIGN KEY (owner, workspace) REFERENCES workspaces
  ) WITHOUT ROWID;

  -- Changes to an agent's folder that wait for review.
  CREATE TABLE proposals (
    owner      TEXT NOT NULL,
    workspace  TEXT NOT NULL,
    id         TEXT NOT NULL,
    sandbox    TEXT NOT NULL,
    is_open    INTEGER NOT NULL,  -- 0 once that sandbox is gone, and its name may be another's.
    base       TEXT NOT NULL,
    tree       TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    PRIMARY KEY (owner, workspace, id),
    FOREIGN KEY (owner, workspace) REFERENCES workspaces ON DELETE CASCADE
  ) WITHOUT ROWID;

  -- A tag stands for the newest of its rows whose image is there.
  CREATE TABLE templates (
    owner         TEXT NOT NULL,
    name          TEXT NOT NULL,
    tag           TEXT NOT NULL,
    id            TEXT NOT NULL,
    build         TEXT NOT NULL,
    image         TEXT NOT NULL,
    cpu_cores     REAL,
    memory_mib    INTEGER,
    start_command TEXT NOT NULL,
    ready_command TEXT NOT NULL,
    tagged_ms     INTEGER NOT NULL,
    PRIMARY KEY (owner, name, tag, id)
  ) WITHOUT ROWID;

  -- Browsers that are signed in to the console.
  CREATE TABLE sessions (
    digest      TEXT PRIMARY KEY,
    csrf_digest TEXT NOT NULL,
    owner       TEXT NOT NULL,
    token_seal  TEXT NOT NULL,
    expires_ms  INTEGER NOT NULL
  ) WITHOUT ROWID;

  -- Pools that have lost versions since they were last collected.
  CREATE TABLE untidy_pools (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    pool   TEXT NOT NULL
  );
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
