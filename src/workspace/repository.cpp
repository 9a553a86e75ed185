#include "workspace/repository.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"

namespace berth::workspace {
namespace {

constexpr auto kind_names = std::to_array<std::string_view>(
    {"named", "sandbox", "memory", "skills", "history", "files", "work"});

Failure no_workspace(const Key& key) {
  return fail(Errc::workspace_not_found,
              "there is no workspace {}; `berth workspace ls --all` lists them", quote(key.name));
}

}  // namespace

std::string_view name_of(Kind kind) {
  return kind_names.at(std::to_underlying(kind));
}

Kind kind_of(const Key& key) {
  if (!key.name.contains(':')) return Kind::named;
  return parse_enum<Kind>(kind_names, split(key.name, ':').front()).value_or(Kind::named);
}

Key key_for(const std::string& owner, Kind kind, std::string_view name) {
  return {owner, kind == Kind::named ? std::string(name) : format("{}:{}", name_of(kind), name)};
}

std::string short_name(const Key& key) {
  return kind_of(key) == Kind::named ? key.name : key.name.substr(key.name.find(':') + 1);
}

Result<Workspace> Repository::find(const Key& key) {
  auto workspace = TRY(catalog.workspace(key));
  if (!workspace) return no_workspace(key);
  return std::move(*workspace);
}

Result<Workspace> Repository::find_again(const Workspace& earlier) {
  Workspace workspace = TRY(find(earlier.key));
  if (workspace.pool == earlier.pool) return workspace;
  return fail(Errc::conflict, "the workspace {} was replaced meanwhile; try again",
              quote(earlier.key.name));
}

Result<Version> Repository::version_of(const Workspace& workspace,
                                       std::optional<std::int64_t> number) {
  const std::int64_t wanted = number.value_or(workspace.head);
  if (wanted == 0) return Version{};
  if (auto version = TRY(catalog.version(workspace.key, wanted))) return std::move(*version);
  return fail(Errc::not_found,
              "the workspace {} has no version {}; `berth workspace log` lists them",
              quote(workspace.key.name), wanted);
}

Result<View> Repository::open(const Reference& reference) {
  View view;
  // A collection lists its roots either before this, with the version, or after, with the hold.
  TRY(catalog.transaction([&]() -> Result<> {
    const Workspace workspace = TRY(find(reference.key));
    view.version = TRY(version_of(workspace, reference.version));
    view.objects = std::make_unique<Session>(pools.open(workspace.pool));
    view.objects->hold(view.version.tree);
    return {};
  }));
  return view;
}

Workspace Repository::draft(const Key& key) const {
  return {.key = key, .pool = random_hex(8), .created_ms = options.clock(), .policy = "write"};
}

tree::Totals Repository::quota_of(const Workspace& workspace) const {
  tree::Totals quota = options.quota;
  const Kind kind = kind_of(workspace.key);
  if (kind == Kind::memory || kind == Kind::skills) quota = options.agent_quota;
  if (kind == Kind::files) quota = options.attachment_quota;
  if (kind == Kind::history) quota = options.history_window;
  if (workspace.max_bytes) quota.bytes = std::min<std::uint64_t>(quota.bytes, *workspace.max_bytes);
  return quota;
}

Result<Version> Repository::add_version(Workspace& workspace, Version version) {
  version.number = ++workspace.last_version;
  version.created_ms = options.clock();
  if (!version.is_side) version.parent = std::exchange(workspace.head, version.number);
  TRY(catalog.put(workspace));
  TRY(catalog.put(workspace.key, version));
  return version;
}

Result<> Repository::erase(const Workspace& workspace) {
  const bool has_trees =
      workspace.last_version > 0 || !TRY(catalog.proposals(workspace.key)).empty();
  if (has_trees) TRY(catalog.mark_untidy(workspace.pool));
  TRY(catalog.erase(workspace.key));
  const std::scoped_lock guard(revisions_mutex_);
  revisions_.erase(workspace.key);
  return {};
}

std::unique_lock<std::mutex> Repository::lock(const Key& key) {
  return std::unique_lock(locks_.at(std::hash<std::string>{}(key.name) % locks_.size()));
}

std::uint64_t Repository::revision(const Key& key) {
  const std::scoped_lock guard(revisions_mutex_);
  const auto found = revisions_.find(key);
  return found != revisions_.end() ? found->second : 0;
}

void Repository::announce_change(const Key& key) {
  const std::scoped_lock guard(revisions_mutex_);
  revisions_[key] = ++last_revision_;
}

}  // namespace berth::workspace
