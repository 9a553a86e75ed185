#include <array>

#include "profile/json.hpp"
#include "store/columns.hpp"
#include "store/store.hpp"

namespace berth::store {
namespace {

constexpr std::array<std::string_view, 4> build_kinds{"environment", "image", "pull", "prebuild"};
constexpr std::array<std::string_view, 5> build_states{"queued", "building", "ready", "failed",
                                                       "superseded"};
constexpr std::array<std::string_view, 3> artifact_kinds{"image", "snapshot", "files"};
constexpr std::array<std::string_view, 3> hooks_dues{"fetch", "setup", "refresh"};

}  // namespace

std::string_view name_of(BuildKind kind) {
  return build_kinds.at(std::to_underlying(kind));
}

std::string_view name_of(BuildState state) {
  return build_states.at(std::to_underlying(state));
}

std::string_view name_of(ArtifactKind kind) {
  return artifact_kinds.at(std::to_underlying(kind));
}

std::string_view name_of(HooksDue due) {
  return hooks_dues.at(std::to_underlying(due));
}

HooksDue parse_hooks_due(std::string_view name) {
  return named<HooksDue>(hooks_dues, name);
}

Result<std::vector<ProfileRecord>> Store::profiles() {
  std::vector<ProfileRecord> found;
  TRY(database_.run("SELECT * FROM profiles", {}, [&](Row& row) {
    found.push_back(
        {row.text(),
         row.text(),
         profile_from(row.text()),
         {parse_egress_mode(row.text()).value_or(EgressMode::off), list_from(row.text())},
         row.integer() == 1,
         row.integer().value_or(0)});
  }));
  return found;
}

Result<> Store::put(const ProfileRecord& profile) {
  return database_.run(
      "INSERT OR REPLACE INTO profiles VALUES (?,?,?,?,?,?,?)",
      {profile.owner, profile.agent, json::serialize(view_of_profile(profile.spec)),
       name_of(profile.operators_egress.mode), to_json(profile.operators_egress.allow),
       std::int64_t{profile.prebuilds}, profile.deployed_ms});
}

Result<> Store::erase(const ProfileRecord& profile) {
  return database_.run("DELETE FROM profiles WHERE owner = ? AND agent = ?",
                       {profile.owner, profile.agent});
}

Result<std::vector<BuildRecord>> Store::builds() {
  std::vector<BuildRecord> found;
  TRY(database_.run("SELECT * FROM builds ORDER BY created_ms", {}, [&](Row& row) {
    found.push_back(
        {row.text(), row.text(), named<BuildKind>(build_kinds, row.text()), row.text(), row.text(),
         row.text(), row.text(), named<BuildState>(build_states, row.text()), row.text(),
         row.text(), row.text(), named<ArtifactKind>(artifact_kinds, row.text()), row.text(),
         row.integer().value_or(0), row.integer().value_or(0), row.integer().value_or(0)});
  }));
  return found;
}

Result<> Store::put(const BuildRecord& build) {
  return database_.run("INSERT OR REPLACE INTO builds VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                       {build.id, build.owner, name_of(build.kind), build.provider, build.agent,
                        build.image, build.fingerprint, name_of(build.state), build.phase,
                        build.error, build.artifact, name_of(build.artifact_kind), build.commits,
                        build.created_ms, build.started_ms, build.finished_ms});
}

Result<> Store::erase(const BuildRecord& build) {
  return database_.run("DELETE FROM builds WHERE id = ?", {build.id});
}

Result<std::vector<CleanupRecord>> Store::cleanups() {
  std::vector<CleanupRecord> found;
  TRY(database_.run("SELECT * FROM cleanups", {}, [&](Row& row) {
    found.push_back({row.text(), named<ArtifactKind>(artifact_kinds, row.text()), row.text(),
                     row.text(), row.text(), row.integer().value_or(0)});
  }));
  return found;
}

Result<> Store::put(const CleanupRecord& cleanup) {
  return database_.run("INSERT OR IGNORE INTO cleanups VALUES (?,?,?,?,?,?)",
                       {cleanup.artifact, name_of(cleanup.artifact_kind), cleanup.provider,
                        cleanup.owner, cleanup.name, cleanup.since_ms});
}

Result<> Store::erase(const CleanupRecord& cleanup) {
  return database_.run("DELETE FROM cleanups WHERE artifact = ?", {cleanup.artifact});
}

Result<> Store::put_hooks(const SandboxKey& sandbox, const HooksRecord& hooks) {
  return database_.run(
      "UPDATE sandboxes SET hooks_due = ?, hooks_are_pending = ?, hooks_prebuild = ? "
      "WHERE owner = ? AND name = ? AND id = ?",
      {name_of(hooks.due), std::int64_t{hooks.is_pending}, hooks.prebuild, sandbox.owner,
       sandbox.name, sandbox.id});
}

Result<> Store::put(const SandboxKey& sandbox, std::int64_t number, const HookRun& run) {
  return database_.transaction([&]() -> Result<> {
    TRY(database_.run(
        "DELETE FROM hook_runs WHERE number >= ?4 AND (owner, sandbox) IN "
        "(SELECT owner, name FROM sandboxes WHERE owner = ?1 AND name = ?2 AND id = ?3)",
        {sandbox.owner, sandbox.name, sandbox.id, number}));
    return database_.run(
        "INSERT INTO hook_runs SELECT owner, name, ?4, ?5, ?6, ?7, ?8, ?9 FROM sandboxes "
        "WHERE owner = ?1 AND name = ?2 AND id = ?3",
        {sandbox.owner, sandbox.name, sandbox.id, number, run.phase, run.repository, run.failure,
         run.duration_ms, run.log});
  });
}

Result<std::vector<HookRun>> Store::hook_runs(const SandboxKey& sandbox) {
  std::vector<HookRun> found;
  TRY(
      database_.run("SELECT phase, repository, failure, duration_ms, log FROM hook_runs "
                    "WHERE owner = ? AND sandbox = ? ORDER BY number",
                    {sandbox.owner, sandbox.name}, [&](Row& row) {
                      found.push_back({row.text(), row.text(), row.text(),
                                       row.integer().value_or(0), row.text()});
                    }));
  return found;
}

}  // namespace berth::store
