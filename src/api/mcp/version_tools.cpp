#include "api/mcp/tools.hpp"
#include "api/rest/stored.hpp"
#include "workspace/patch.hpp"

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

Result<std::int64_t> version_or_last(std::optional<std::int64_t> given, const Sandbox& sandbox) {
  if (given || sandbox.mcp_checkpoint) return given ? *given : *sandbox.mcp_checkpoint;
  return fail(Errc::invalid_request,
              "no checkpoint has been made since the broker started; give the `version` of an "
              "earlier one, or make one first");
}

}  // namespace

Outcome checkpoint(Use& use) {
  const auto sandbox = CO_TRY(co_await use.sandbox());
  const Saved saved = CO_TRY(co_await save(*sandbox));
  sandbox->mcp_checkpoint = saved.version;
  co_return text_result(format("Saved as version {}.{}", saved.version, saved.notes));
}

Outcome diff(Use& use) {
  const auto given = use.arguments.integer("version", 0, INT64_MAX);
  const auto sandbox = CO_TRY(co_await use.sandbox());
  const std::int64_t since = CO_TRY(version_or_last(given, *sandbox));
  const Saved now = CO_TRY(co_await save(*sandbox));
  co_return co_await with_repository(use.call, [&](Repository& repository) -> Result<json::Object> {
    const workspace::View old_view = TRY(repository.open({now.key, since}));
    const workspace::View new_view = TRY(repository.open({now.key, now.version}));
    const tree::Side before{*old_view.objects, old_view.version.tree};
    const tree::Side after{*new_view.objects, new_view.version.tree};
    std::string patch;
    const Result<> written =
        workspace::write_patch(before, after, [&](std::string_view bytes) -> Result<> {
          patch += bytes.substr(0, max_output_bytes + 1);
          if (patch.size() <= max_output_bytes) return {};
          return fail(Errc::too_large, "the patch is too long");
        });
    if (patch.size() <= max_output_bytes) {
      TRY(written);
      return text_result(
          (patch.empty() ? format("Nothing has changed since version {}.", since) : patch) +
          now.notes);
    }
    // A quarter of the room goes to naming the files.
    patch.resize(patch.rfind('\n', max_output_bytes * 3 / 4) + 1);
    patch += "[the patch was cut here. These paths have changed:]\n";
    TRY(tree::compare(before, after,
                      [&](const std::string& path, const tree::Pair& /*change*/) -> Result<bool> {
                        const bool has_room = patch.size() + path.size() < max_output_bytes;
                        patch += has_room ? printable(path) + "\n" : "[and more]";
                        return has_room;
                      }));
    return text_result(patch + now.notes);
  });
}

Outcome rollback(Use& use) {
  const auto given = use.arguments.integer("version", 0, INT64_MAX);
  const auto sandbox = CO_TRY(co_await use.sandbox());
  const std::int64_t version = CO_TRY(version_or_last(given, *sandbox));
  // Awake it has the lease, so the files that change are not another sandbox's.
  const broker::Access access = CO_TRY(co_await sandbox->open());
  const Saved before = CO_TRY(co_await save(*sandbox));
  CO_TRY(co_await with_repository(use.call, [&](Repository& repository) {
    return workspace::roll_back(repository, before.key, version, workspace::Force::yes);
  }));
  const Saved after = CO_TRY(co_await save(*sandbox));
  co_return text_result(
      format("The workspace is as it was in version {}. To undo this, roll back to version {}.{}{}",
             version, before.version, before.notes, after.notes));
}

}  // namespace berth::api::mcp
