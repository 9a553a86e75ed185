#include "store/store.hpp"

#include <array>

#include "profile/json.hpp"
#include "store/columns.hpp"
#include "store/migrations.hpp"

namespace berth::store {
namespace {

constexpr std::string_view sandbox_columns =
    "owner, name, id, ephemeral, created_ms, guest_secret, idempotency_key, "
    "request_fingerprint, notes, provider, image, writable_root, user, working_directory, env, "
    "labels, cpu_cores, memory_mib, max_processes, egress, workspace, workspace_mode, "
    "workspace_version, workspace_path, agent, sandbox_timeout_ms, idle_timeout_ms, disk_mib, "
    "egress_allow, operators_egress, operators_allow, secrets, image_id, repositories, "
    "sealed_env, hooks_due, hooks_are_pending, hooks_prebuild, term_ends_ms, term_ending, "
    "term_is_over, e2b, memory_reserved_mib, swap_mib, wants_vm, stores_work";

constexpr std::array<std::string_view, 3> endings{"remove", "pause", "stop"};

constexpr std::string_view image_columns =
    "id, owner, name, provider, env, working_directory, user, layers, size_bytes, created_ms";

SandboxRecord sandbox_from(Row& row) {
  SandboxRecord sandbox{
      .owner = row.text(),
      .name = row.text(),
      .id = row.text(),
      .ephemeral = row.integer() == 1,
      .created_ms = row.integer().value_or(0),
      .guest_secret = row.text(),
      .idempotency_key = row.text(),
      .request_fingerprint = row.text(),
      .notes = list_from(row.text()),
      .spec{.provider = row.text(),
            .image = row.text(),
            .writable_root = row.integer() == 1,
            .user = row.text(),
            .working_directory = row.text(),
            .env = map_from(row.text()),
            .labels = map_from(row.text()),
            .settings{row.real(), row.integer(), row.integer()},
            .egress{parse_egress_mode(row.text()).value_or(EgressMode::off)},
            .workspace{row.text(),
                       parse_workspace_mode(row.text()).value_or(WorkspaceMode::read_only),
                       row.integer(), row.text()},
            .agent = row.text()}};
  sandbox.spec.settings.sandbox_timeout_ms = row.integer();
  sandbox.spec.idle_timeout_ms = row.integer();
  sandbox.spec.settings.disk_mib = row.integer();
  sandbox.spec.egress.allow = list_from(row.text());
  sandbox.operators_egress = {parse_egress_mode(row.text()).value_or(EgressMode::off),
                              list_from(row.text())};
  sandbox.spec.secrets = list_from(row.text());
  sandbox.image_id = row.text();
  if (const std::string repositories = row.text(); !repositories.empty()) {
    SandboxRequest given = profile_from(repositories);
    sandbox.spec.repositories = std::move(given.repositories);
    sandbox.spec.hooks = given.hooks;
  }
  sandbox.spec.sealed_env = map_from(row.text());
  sandbox.hooks = {parse_hooks_due(row.text()), row.integer() == 1, row.text()};
  sandbox.term = {row.integer().value_or(0), named<Ending>(endings, row.text()),
                  row.integer() == 1};
  sandbox.e2b = row.text();
  sandbox.spec.settings.memory_reserved_mib = row.integer();
  sandbox.spec.settings.swap_mib = row.integer();
  sandbox.spec.wants_vm = row.integer() == 1;
  sandbox.spec.stores_work = row.integer() == 1;
  return sandbox;
}

std::string repositories_of(const SandboxSpec& spec) {
  if (spec.repositories.empty()) return "";
  return json::serialize(view_of_profile({.repositories = spec.repositories, .hooks = spec.hooks}));
}

ImageRecord image_from(Row& row) {
  return {.id = row.text(),
          .owner = row.text(),
          .name = row.text(),
          .provider = row.text(),
          .env = list_from(row.text()),
          .working_directory = row.text(),
          .user = row.text(),
          .layers = row.integer().value_or(0),
          .size_bytes = row.integer().value_or(0),
          .created_ms = row.integer().value_or(0)};
}

}  // namespace

Result<Store> Store::open(const std::string& path) {
  Database database = TRY(Database::open(path));
  TRY(migrate(database, schema_migrations()));
  return Store(std::move(database));
}

Result<Deployment> Store::deployment() {
  Deployment deployment;
  TRY(database_.run(
      "SELECT identity, cpu_cores, memory_mib, max_processes, sandbox_timeout_ms, disk_mib, "
      "authority FROM deployment",
      {}, [&](Row& row) {
        deployment = {row.text(),
                      {row.real(), row.integer(), row.integer(), row.integer(), row.integer()},
                      row.text()};
      }));
  if (!deployment.identity.empty()) return deployment;
  return fail(Errc::damaged, "the database has lost this broker's identity; restore a backup");
}

Result<> Store::put(const Settings& settings) {
  return database_.run(
      "UPDATE deployment SET cpu_cores = ?, memory_mib = ?, max_processes = ?, "
      "sandbox_timeout_ms = ?, disk_mib = ?",
      {or_null(settings.cpu_cores), or_null(settings.memory_mib), or_null(settings.max_processes),
       or_null(settings.sandbox_timeout_ms), or_null(settings.disk_mib)});
}

Result<> Store::put_authority(const std::string& sealed) {
  return database_.run("UPDATE deployment SET authority = ?", {sealed});
}

Result<std::vector<std::pair<SandboxRecord, lifecycle::Record>>> Store::sandboxes() {
  std::vector<std::pair<SandboxRecord, lifecycle::Record>> rows;
  TRY(database_.run(format("SELECT {} FROM sandboxes", sandbox_columns), {},
                    [&](Row& row) { rows.emplace_back(sandbox_from(row), lifecycle::Record{}); }));
  for (auto& [sandbox, life] : rows) life = TRY(lifecycle_of(sandbox));
  return rows;
}

Result<> Store::insert(const SandboxRecord& sandbox) {
  const SandboxSpec& spec = sandbox.spec;
  return database_.run(
      format("INSERT INTO sandboxes ({}) "
             "VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,"
             "?,?,?,?,?,?,?,?)",
             sandbox_columns),
      {sandbox.owner,
       sandbox.name,
       sandbox.id,
       std::int64_t{sandbox.ephemeral},
       sandbox.created_ms,
       sandbox.guest_secret,
       sandbox.idempotency_key,
       sandbox.request_fingerprint,
       to_json(sandbox.notes),
       spec.provider,
       spec.image,
       std::int64_t{spec.writable_root},
       spec.user,
       spec.working_directory,
       to_json(spec.env),
       to_json(spec.labels),
       or_null(spec.settings.cpu_cores),
       or_null(spec.settings.memory_mib),
       or_null(spec.settings.max_processes),
       name_of(spec.egress.mode),
       spec.workspace.name,
       name_of(spec.workspace.mode),
       or_null(spec.workspace.version),
       spec.workspace.path,
       spec.agent,
       or_null(spec.settings.sandbox_timeout_ms),
       or_null(spec.idle_timeout_ms),
       or_null(spec.settings.disk_mib),
       to_json(spec.egress.allow),
       name_of(sandbox.operators_egress.mode),
       to_json(sandbox.operators_egress.allow),
       to_json(spec.secrets),
       sandbox.image_id,
       repositories_of(spec),
       to_json(spec.sealed_env),
       name_of(sandbox.hooks.due),
       std::int64_t{sandbox.hooks.is_pending},
       sandbox.hooks.prebuild,
       sandbox.term.ends_ms,
       endings.at(std::to_underlying(sandbox.term.ending)),
       std::int64_t{sandbox.term.is_over},
       sandbox.e2b,
       or_null(spec.settings.memory_reserved_mib),
       or_null(spec.settings.swap_mib),
       std::int64_t{spec.wants_vm},
       std::int64_t{spec.stores_work}});
}

Result<> Store::put_term(const SandboxKey& sandbox, const Term& term) {
  return database_.run(
      "UPDATE sandboxes SET term_ends_ms = ?, term_ending = ?, term_is_over = ? "
      "WHERE owner = ? AND name = ? AND id = ?",
      {term.ends_ms, endings.at(std::to_underlying(term.ending)), std::int64_t{term.is_over},
       sandbox.owner, sandbox.name, sandbox.id});
}

Result<> Store::put_e2b(const SandboxKey& sandbox, const std::string& e2b) {
  return database_.run("UPDATE sandboxes SET e2b = ? WHERE owner = ? AND name = ? AND id = ?",
                       {e2b, sandbox.owner, sandbox.name, sandbox.id});
}

Result<> Store::put_egress(const SandboxKey& sandbox, const EgressGrant& grant,
                           const EgressGrant& operators) {
  return database_.run(
      "UPDATE sandboxes SET egress = ?, egress_allow = ?, operators_egress = ?, "
      "operators_allow = ? WHERE owner = ? AND name = ? AND id = ?",
      {name_of(grant.mode), to_json(grant.allow), name_of(operators.mode), to_json(operators.allow),
       sandbox.owner, sandbox.name, sandbox.id});
}

Result<> Store::make_lasting(const SandboxRecord& sandbox) {
  return database_.run("UPDATE sandboxes SET ephemeral = 0 WHERE owner = ? AND name = ? AND id = ?",
                       {sandbox.owner, sandbox.name, sandbox.id});
}

Result<> Store::erase(const SandboxRecord& sandbox) {
  return database_.run("DELETE FROM sandboxes WHERE owner = ? AND name = ? AND id = ?",
                       {sandbox.owner, sandbox.name, sandbox.id});
}

Result<std::vector<ImageRecord>> Store::images() {
  std::vector<ImageRecord> records;
  TRY(database_.run(format("SELECT {} FROM images", image_columns), {},
                    [&](Row& row) { records.push_back(image_from(row)); }));
  return records;
}

Result<> Store::put(const ImageRecord& image) {
  return database_.run(
      format("INSERT OR REPLACE INTO images ({}) VALUES (?,?,?,?,?,?,?,?,?,?)", image_columns),
      {image.id, image.owner, image.name, image.provider, to_json(image.env),
       image.working_directory, image.user, image.layers, image.size_bytes, image.created_ms});
}

Result<> Store::erase(const ImageRecord& image) {
  return database_.run("DELETE FROM images WHERE id = ?", {image.id});
}

}  // namespace berth::store
