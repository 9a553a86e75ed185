#include <algorithm>
#include <filesystem>

#include "api/mcp/changes.hpp"
#include "api/mcp/tools.hpp"
#include "api/rest/stored.hpp"
#include "base/files.hpp"

// The tools that save, compare and restore the workspace.
namespace berth::api::mcp {
namespace {

using broker::Sandbox;
using workspace::Repository;

struct Saved {
  workspace::Key key;
  std::int64_t version = 0;
  std::string notes;
};

Async<Result<Saved>> save(Sandbox& sandbox) {
  const workspace::Binding* binding = sandbox.folders().workspace();
  if (binding == nullptr || binding->flow != workspace::Binding::Flow::commit)
    co_return fail(Errc::conflict, "the workspace is read-only, so there is nothing to save");
  const broker::Report report = CO_TRY(co_await sandbox.checkpoint(false));
  Saved saved{binding->key, report.folders.front().synced.version};
  for (const broker::FolderReport& folder : report.folders) {
    for (const std::string& note : notes_of(folder)) saved.notes += format("\nberth: {}", note);
  }
  co_return saved;
}

Async<Result<std::int64_t>> version_or_last(Use& use, const Sandbox& sandbox,
                                            std::optional<std::int64_t> given) {
  constexpr std::size_t versions_listed = 10;
  if (given) co_return *given;
  if (sandbox.mcp_checkpoints.contains(use.shell)) co_return sandbox.mcp_checkpoints.at(use.shell);
  std::string list;
  if (const workspace::Binding* binding = sandbox.folders().workspace()) {
    const auto versions = CO_TRY(co_await with_repository(use.call, [&](Repository& repository) {
      return repository.catalog.versions(binding->key, INT64_MAX, versions_listed);
    }));
    for (const workspace::Version& version : versions)
      list +=
          format("\n{}: {}, {}", version.number, format_time(version.created_ms), version.cause);
  }
  co_return fail(Errc::invalid_request, "this session has no checkpoint; make one first{}{}",
                 list.empty() ? "" : ", or give a `version`. The newest are:", list);
}

// From the top of the workspace. Empty for all of it.
Result<std::string> within_workspace(const Sandbox& sandbox,
                                     const std::optional<std::string>& given) {
  if (!given) return "";
  const std::string& top = sandbox.spec().workspace.path;
  std::string path = std::filesystem::path(sandbox.resolve(*given)).lexically_normal();
  if (path.ends_with('/')) path.pop_back();
  if (!is_within(path, top)) return fail(Errc::invalid_request, "only {} has versions", top);
  return path.substr(std::min(path.size(), top.size() + 1));
}

}  // namespace

Outcome checkpoint(Use& use) {
  constexpr std::size_t most_sessions = 1000;
  const auto sandbox = CO_TRY(co_await use.sandbox());
  const Saved saved = CO_TRY(co_await save(*sandbox));
  auto& checkpoints = sandbox->mcp_checkpoints;
  if (checkpoints.size() == most_sessions)
    checkpoints.erase(
        std::ranges::min_element(checkpoints, {}, [](const auto& entry) { return entry.second; }));
  checkpoints[use.shell] = saved.version;
  co_return text_result(format("Saved as version {}.{}", saved.version, saved.notes));
}

Outcome diff(Use& use) {
  const auto given = use.arguments.integer("version", 0, INT64_MAX);
  const auto path = use.arguments.text("path");
  const auto sandbox = CO_TRY(co_await use.sandbox());
  const std::string only = CO_TRY(within_workspace(*sandbox, path));
  const std::int64_t since = CO_TRY(co_await version_or_last(use, *sandbox, given));
  const Saved now = CO_TRY(co_await save(*sandbox));
  const auto describe = [&](Repository& repository) -> Result<std::string> {
    const workspace::View before = TRY(repository.open({now.key, since}));
    const workspace::View after = TRY(repository.open({now.key, now.version}));
    return describe_changes({*before.objects, before.version.tree},
                            {*after.objects, after.version.tree}, only, max_output_bytes);
  };
  const std::string text = CO_TRY(co_await with_repository(use.call, describe));
  co_return text_result(
      (text.empty() ? format("Nothing has changed since version {}.", since) : text) + now.notes);
}

Outcome rollback(Use& use) {
  const auto given = use.arguments.integer("version", 0, INT64_MAX);
  const auto sandbox = CO_TRY(co_await use.sandbox());
  const std::int64_t version = CO_TRY(co_await version_or_last(use, *sandbox, given));
  // Awake it has the lease, so the files that change are not another sandbox's.
  const broker::Access access = CO_TRY(co_await sandbox->open());
  const Saved before = CO_TRY(co_await save(*sandbox));
  if (before.version == version)
    co_return text_result(format("Nothing has changed since version {}.{}", version, before.notes));
  CO_TRY(co_await with_repository(use.call, [&](Repository& repository) {
    return workspace::roll_back(repository, before.key, version, workspace::Force::yes);
  }));
  const Saved after = CO_TRY(co_await save(*sandbox));
  co_return text_result(
      format("The workspace is as it was in version {}. To undo this, roll back to version {}.{}{}",
             version, before.version, before.notes, after.notes));
}

}  // namespace berth::api::mcp
