#include <array>

#include "api/rest/stored.hpp"
#include "api/rest/views.hpp"
#include "api/rest/workspace_views.hpp"
#include "base/text.hpp"
#include "tree/browse.hpp"
#include "tree/send.hpp"
#include "workspace/tar.hpp"

// None of these needs a machine.
namespace berth::api {
namespace {

using workspace::Reference;
using workspace::Repository;
using workspace::View;

Async<Result<View>> open_version(Call& call, Reference reference) {
  co_return co_await with_repository(
      call, [&](Repository& repository) { return repository.open(reference); });
}

Result<std::int64_t> version_in_path(const Call& call) {
  const auto number = parse_number<std::int64_t>(call.path_value("version"));
  if (number > 0) return *number;
  return fail(Errc::invalid_request, "a version is a number from 1 up, not {}",
              quote(call.path_value("version")));
}

// Newest first, so the keys count down.
Async<Result<>> list_versions(Call& call) {
  Page page = CO_TRY(Page::of(call));
  const std::int64_t before =
      INT64_MAX - std::max<std::int64_t>(parse_number<std::int64_t>(page.after()).value_or(0), 0);
  const auto versions = CO_TRY(co_await with_repository(
      call, [&](Repository& repository) -> Result<std::vector<workspace::Version>> {
        TRY(repository.find(key_of(call)));
        return repository.catalog.versions(key_of(call), before, page.limit() + 1);
      }));
  for (const auto& version : versions) {
    page.offer(std::to_string(INT64_MAX - version.number), [&] { return view_of(version); });
  }
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> inspect_version(Call& call) {
  const Reference reference{key_of(call), CO_TRY(version_in_path(call))};
  const View view = CO_TRY(co_await open_version(call, reference));
  co_return co_await call.reply(200, view_of(view.version));
}

Async<Result<>> remove_version(Call& call) {
  const std::int64_t number = CO_TRY(version_in_path(call));
  CO_TRY(co_await with_repository(call, [&](Repository& repository) {
    return remove_version(repository, key_of(call), number);
  }));
  co_return co_await call.reply_empty();
}

Result<tree::Entry> find_entry(const Call& call, const View& view, const std::string& path) {
  auto entry = TRY(tree::at_path(path, tree::Browser(*view.objects, view.version.tree).find(path)));
  if (entry) return std::move(*entry);
  return fail(Errc::file_not_found,
              "{}@{} has no {}; a path starts at the top of the workspace, and follows no link",
              call.path_value("workspace"), view.version.number, quote(path));
}

Async<Result<>> read_stored_file(Call& call) {
  const std::string path = CO_TRY(call.required("path"));
  const Reference reference = CO_TRY(reference_of(call));
  const View view = CO_TRY(co_await open_version(call, reference));
  const tree::Entry entry = CO_TRY(
      co_await async::offload(async::Lane::blocking, [&] { return find_entry(call, view, path); }));
  if (entry.is_folder()) co_return fail(Errc::is_a_directory, "{} is a folder", quote(path));
  if (entry.kind != tree::Kind::file) {
    co_return fail(Errc::invalid_request, "{} is {}", quote(path),
                   entry.target.empty() ? "a FIFO" : "a link to " + quote(entry.target));
  }
  const http::Response response{
      200, {{"Content-Type", "application/octet-stream"}, {"Berth-Mode", mode_text(entry.mode)}}};
  co_return co_await stream_reply(call, response, entry.content.size, [&](const tree::Sink& sink) {
    return tree::at_path(path, tree::read_content(*view.objects, entry.content, sink));
  });
}

Async<Result<>> list_stored_files(Call& call) {
  Page page = CO_TRY(Page::of(call));
  const std::string path = call.query_value("path").value_or("");
  const Reference reference = CO_TRY(reference_of(call));
  const View view = CO_TRY(co_await open_version(call, reference));
  CO_TRY(co_await async::offload(async::Lane::blocking, [&]() -> Result<> {
    const tree::Entry folder = TRY(find_entry(call, view, path));
    if (!folder.is_folder()) return fail(Errc::not_a_directory, "{} is not a folder", quote(path));
    for (const tree::Entry& entry : TRY(tree::read_folder(*view.objects, folder.tree.digest))) {
      page.offer(entry.name, [&] { return view_of(entry); });
    }
    return {};
  }));
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> export_tree(Call& call) {
  const Reference reference = CO_TRY(reference_of(call));
  const View view = CO_TRY(co_await open_version(call, reference));
  const http::Response response{200,
                                {{"Content-Type", "application/vnd.berth.tree"},
                                 {"Berth-Version", std::to_string(view.version.number)}}};
  co_return co_await stream_reply(call, response, std::nullopt, [&](const tree::Sink& sink) {
    const auto sent = tree::send(*view.objects, {}, view.version.tree, sink);
    return sent || call.exchange.status() == 0 ? sent : sink(tree::failure_record(sent.error()));
  });
}

Async<Result<>> export_tar(Call& call) {
  const Reference reference = CO_TRY(reference_of(call));
  const View view = CO_TRY(co_await open_version(call, reference));
  const http::Response response{200,
                                {{"Content-Type", "application/x-tar"},
                                 {"Berth-Version", std::to_string(view.version.number)}}};
  co_return co_await stream_reply(call, response, std::nullopt, [&](const tree::Sink& sink) {
    return workspace::write_tar(*view.objects, view.version.tree, sink);
  });
}

// By default, from the version's parent.
template <auto Reply>
Async<Result<>> compare_versions(Call& call) {
  const Reference to = CO_TRY(reference_of(call, "to"));
  const View after = CO_TRY(co_await open_version(call, to));
  Reference from = CO_TRY(reference_of(call, "from"));
  if (const auto other = call.query_value("fromWorkspace")) {
    from.key.name = *other;
  } else if (!from.version) {
    from.version = after.version.parent;
  }
  const View before = CO_TRY(co_await open_version(call, from));
  co_return co_await Reply(call, {*before.objects, before.version.tree},
                           {*after.objects, after.version.tree});
}

}  // namespace

std::span<const Route> version_routes() {
  static constexpr std::array routes{
      Route{"GET", "/v1/workspaces/{workspace}/versions", "cursor limit", list_versions},
      Route{"GET", "/v1/workspaces/{workspace}/versions/{version}", "", inspect_version},
      Route{"DELETE", "/v1/workspaces/{workspace}/versions/{version}", "", remove_version},
      Route{"GET", "/v1/workspaces/{workspace}/files", "path version", read_stored_file},
      Route{"GET", "/v1/workspaces/{workspace}/files/list", "path version cursor limit",
            list_stored_files},
      Route{"GET", "/v1/workspaces/{workspace}/tree", "version", export_tree},
      Route{"GET", "/v1/workspaces/{workspace}/archive", "version", export_tar},
      Route{"GET", "/v1/workspaces/{workspace}/diff", "from to fromWorkspace cursor limit",
            compare_versions<reply_with_changes>},
      Route{"GET", "/v1/workspaces/{workspace}/patch", "from to fromWorkspace",
            compare_versions<reply_with_patch>},
  };
  return routes;
}

}  // namespace berth::api
