#include <array>

#include "api/rest/call.hpp"
#include "api/rest/views.hpp"
#include "api/rest/workspace_views.hpp"
#include "broker/snapshots.hpp"
#include "profile/fields.hpp"

namespace berth::api {
namespace {

// For a route that takes no fields, so that a misplaced one is not passed over in silence.
Async<Result<broker::Sandboxes::Handle>> sandbox_with_no_body(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  CO_TRY(Fields(body).finish());
  co_return call.sandbox();
}

Async<Result<>> start_sandbox(Call& call) {
  const auto sandbox = CO_TRY(co_await sandbox_with_no_body(call));
  const broker::Woken woken = CO_TRY(co_await sandbox->start());
  json::Object view = view_of(*sandbox);
  view["wake"] = view_of(woken);
  co_return co_await call.reply(200, std::move(view));
}

Async<Result<>> stop(Call& call) {
  const auto sandbox = CO_TRY(co_await sandbox_with_no_body(call));
  const broker::Report report = CO_TRY(co_await sandbox->stop());
  json::Object view = view_of(*sandbox);
  if (!report.folders.empty()) view["commit"] = view_of(report);
  co_return co_await call.reply(200, std::move(view));
}

Async<Result<>> pause(Call& call) {
  const auto sandbox = CO_TRY(co_await sandbox_with_no_body(call));
  CO_TRY(co_await sandbox->pause());
  co_return co_await call.reply(200, view_of(*sandbox));
}

Async<Result<>> keep_alive(Call& call) {
  const auto sandbox = CO_TRY(co_await sandbox_with_no_body(call));
  sandbox->keep_alive();
  co_return co_await call.reply(200, view_of(*sandbox));
}

Async<Result<>> checkpoint(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  const auto report = CO_TRY(co_await sandbox->checkpoint(CO_TRY(call.flag("full"))));
  co_return co_await call.reply(200, view_of(report));
}

Async<Result<>> take_snapshot(Call& call) {
  const auto sandbox = CO_TRY(co_await sandbox_with_no_body(call));
  const auto idempotency = CO_TRY(call.idempotency(json::Object{}));
  const auto snapshot = CO_TRY(co_await sandbox->snapshot(idempotency.key));
  co_return co_await call.reply(201, view_of(snapshot, *sandbox));
}

Async<Result<>> list_snapshots(Call& call) {
  Page page = CO_TRY(Page::of(call));
  const auto sandbox = CO_TRY(call.sandbox());
  for (const auto& snapshot :
       CO_TRY(co_await broker::list_snapshots(call.broker.context, sandbox->record()))) {
    page.offer(format("{:020}{}", snapshot.created_ms, snapshot.id),
               [&] { return view_of(snapshot, *sandbox); });
  }
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> remove_snapshot(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  CO_TRY(co_await broker::remove_snapshot(call.broker.context, sandbox->record(),
                                          call.path_value("id")));
  co_return co_await call.reply_empty();
}

Async<Result<>> fork(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const broker::ForkRequest request{
      .names = fields.list_of_bytes("names"),
      .count = static_cast<std::size_t>(fields.integer("count", 1, INT32_MAX).value_or(0)),
      .snapshot = fields.text("snapshot"),
      .labels = fields.map_of_text("labels"),
      .is_by_member = call.is_member};
  CO_TRY(fields.finish());
  const auto sandbox = CO_TRY(call.sandbox());
  const auto idempotency = CO_TRY(call.idempotency(json::Array{sandbox->record().id, body}));

  json::Array items;
  for (const auto& made :
       CO_TRY(co_await call.broker.sandboxes.fork(sandbox, request, idempotency))) {
    items.emplace_back(view_of(*made));
  }
  co_return co_await call.reply(201, json::Object{{"items", std::move(items)}});
}

}  // namespace

std::span<const Route> lifecycle_routes() {
  static constexpr std::array routes{
      Route{"POST", "/v1/sandboxes/{name}/start", "", start_sandbox},
      Route{"POST", "/v1/sandboxes/{name}/stop", "", stop},
      Route{"POST", "/v1/sandboxes/{name}/pause", "", pause},
      Route{"POST", "/v1/sandboxes/{name}/keepalive", "", keep_alive},
      Route{"POST", "/v1/sandboxes/{name}/checkpoint", "full", checkpoint},
      Route{"POST", "/v1/sandboxes/{name}/snapshots", "", take_snapshot},
      Route{"GET", "/v1/sandboxes/{name}/snapshots", "cursor limit", list_snapshots},
      Route{"DELETE", "/v1/sandboxes/{name}/snapshots/{id}", "", remove_snapshot},
      Route{"POST", "/v1/sandboxes/{name}/fork", "", fork},
  };
  return routes;
}

}  // namespace berth::api
