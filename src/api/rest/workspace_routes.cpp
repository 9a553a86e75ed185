#include <array>

#include "api/rest/stored.hpp"
#include "api/rest/workspace_views.hpp"
#include "profile/fields.hpp"
#include "workspace/tar.hpp"

namespace berth::api {
namespace {

using workspace::Force;
using workspace::Key;
using workspace::Repository;

Result<json::Object> describe_workspace(Repository& repository,
                                        const workspace::Workspace& workspace) {
  return view_of(workspace, TRY(repository.version_of(workspace)));
}

Async<Result<>> reply_with_workspace(Call& call, int status, const Key& key) {
  auto view =
      CO_TRY(co_await with_repository(call, [&](Repository& repository) -> Result<json::Object> {
        return describe_workspace(repository, TRY(repository.find(key)));
      }));
  co_return co_await call.reply(status, std::move(view));
}

Result<> fill_page(Repository& repository, const std::string& owner, bool with_all, Page& page) {
  for (Key after{owner, page.after()}; !page.is_over();) {
    const auto rows = TRY(repository.catalog.workspaces(after, page.limit() + 1));
    for (const workspace::Workspace& row : rows) {
      if (row.key.owner != owner) return {};
      if (!with_all && workspace::kind_of(row.key) != workspace::Kind::named) continue;
      // One that is being removed may have lost its head by now.
      if (auto view = describe_workspace(repository, row))
        page.offer(row.key.name, [&] { return *view; });
    }
    if (rows.empty()) break;
    after = rows.back().key;
  }
  return {};
}

Async<Result<>> list_workspaces(Call& call) {
  Page page = CO_TRY(Page::of(call));
  const bool with_all = CO_TRY(call.flag("all"));
  CO_TRY(co_await with_repository(call, [&](Repository& repository) {
    return fill_page(repository, call.owner, with_all, page);
  }));
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> create_workspace(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const Key key{call.owner, fields.text("name").value_or("")};
  const auto from = fields.text("from");
  const auto version = fields.integer("fromVersion", 1, INT64_MAX);
  if (version && !from) fields.reject("from", "the workspace that fromVersion is of");
  CO_TRY(fields.finish());
  CO_TRY(validate_plain_name("a workspace's name", key.name));
  const auto idempotency = CO_TRY(call.idempotency(body));

  std::optional<workspace::Reference> origin;
  if (from) origin = {{call.owner, *from}, version};
  const bool is_new = CO_TRY(co_await with_repository(call, [&](Repository& repository) {
    return workspace::create(repository, key, origin, idempotency);
  }));
  co_return co_await reply_with_workspace(call, is_new ? 201 : 200, key);
}

Async<Result<>> inspect_workspace(Call& call) {
  co_return co_await reply_with_workspace(call, 200, key_of(call));
}

template <Result<> (*Change)(Repository&, const Key&)>
Async<Result<>> act_on_workspace(Call& call) {
  CO_TRY(co_await with_repository(
      call, [&](Repository& repository) { return Change(repository, key_of(call)); }));
  co_await call.broker.context.version_cache.sweep();
  co_return co_await call.reply_empty();
}

template <workspace::ReadTree Read>
Async<Result<>> import_workspace(Call& call) {
  const Force force = CO_TRY(call.flag("force")) ? Force::yes : Force::no;
  const auto imported = co_await with_repository(
      call,
      [&](Repository& repository) {
        return import_tree(repository, key_of(call), blocking_body(call), force, Read);
      },
      async::Lane::transfer);
  if (!imported) {
    const auto& [code, message] = imported.error();
    co_return fail(code == Errc::protocol_error ? Errc::invalid_request : code,
                   "nothing was imported: {}", message);
  }
  co_return co_await call.reply(imported->is_new ? 201 : 200, view_of(key_of(call), *imported));
}

Async<Result<>> roll_back(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const auto number = fields.integer("version", 1, INT64_MAX);
  if (!number) fields.reject("version", "the number of the version to go back to");
  const Force force = fields.boolean("force").value_or(false) ? Force::yes : Force::no;
  CO_TRY(fields.finish());
  const auto idempotency = CO_TRY(call.idempotency(body));
  const auto version = CO_TRY(co_await with_repository(call, [&](Repository& repository) {
    return workspace::roll_back(repository, key_of(call), *number, force, idempotency);
  }));
  co_return co_await call.reply(201, view_of(version));
}

Async<Result<>> collect(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  auto retention = retention_of(call.broker.context.repository, key_of(call));
  retention.versions = fields.integer("keepVersions", 1, INT32_MAX).value_or(retention.versions);
  retention.age =
      Milliseconds(fields.integer("keepForMs", 0, 1e15).value_or(retention.age.count()));
  CO_TRY(fields.finish());
  const auto tidied = CO_TRY(co_await with_repository(
      call, [&](Repository& repository) { return tidy(repository, key_of(call), retention); },
      async::Lane::transfer));
  co_return co_await call.reply(200, view_of(tidied));
}

Async<Result<>> verify(Call& call) {
  const auto verified = CO_TRY(co_await with_repository(
      call, [&](Repository& repository) { return workspace::verify(repository, key_of(call)); },
      async::Lane::transfer));
  co_return co_await call.reply(200, view_of(verified));
}

}  // namespace

std::span<const Route> workspace_routes() {
  static constexpr std::array routes{
      Route{"GET", "/v1/workspaces", "cursor limit all", list_workspaces},
      Route{"POST", "/v1/workspaces", "", create_workspace},
      Route{"GET", "/v1/workspaces/{workspace}", "", inspect_workspace},
      Route{"DELETE", "/v1/workspaces/{workspace}", "", act_on_workspace<workspace::remove>},
      Route{"DELETE", "/v1/workspaces/{workspace}/lease", "",
            act_on_workspace<workspace::release_lease>},
      Route{"PUT", "/v1/workspaces/{workspace}/tree", "force", import_workspace<tree::receive>},
      Route{"PUT", "/v1/workspaces/{workspace}/archive", "force",
            import_workspace<workspace::read_tar>},
      Route{"POST", "/v1/workspaces/{workspace}/rollback", "", roll_back},
      Route{"POST", "/v1/workspaces/{workspace}/gc", "", collect},
      Route{"POST", "/v1/workspaces/{workspace}/verify", "", verify},
  };
  return routes;
}

}  // namespace berth::api
