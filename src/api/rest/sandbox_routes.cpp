#include <algorithm>
#include <array>

#include "api/rest/call.hpp"
#include "api/rest/requests.hpp"
#include "api/rest/views.hpp"
#include "api/rest/workspace_views.hpp"

namespace berth::api {
namespace {

// A filter is KEY=VALUE, or KEY alone for any value.
bool has_labels(const broker::Sandbox& sandbox, const Parameters& query) {
  return std::ranges::all_of(query, [&](const auto& parameter) {
    const auto& [name, filter] = parameter;
    if (name != "label") return true;
    const auto equals = filter.find('=');
    const auto label = sandbox.spec().labels.find(filter.substr(0, equals));
    return label != sandbox.spec().labels.end() &&
           (equals == std::string::npos || label->second == filter.substr(equals + 1));
  });
}

Async<Result<>> create(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  const SandboxRequest request = CO_TRY(read_sandbox_request(body));
  const auto idempotency = CO_TRY(call.idempotency(body));
  const auto obtained =
      CO_TRY(co_await call.broker.sandboxes.get_or_create(call.owner, request, idempotency));
  co_return co_await call.reply(obtained.is_new ? 201 : 200, view_of(*obtained.sandbox));
}

Async<Result<>> list(Call& call) {
  Page page = CO_TRY(Page::of(call));
  for (const auto& sandbox : call.broker.sandboxes.list(call.owner)) {
    if (has_labels(*sandbox, call.query))
      page.offer(sandbox->record().name, [&] { return view_of(*sandbox); });
  }
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> inspect(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  co_return co_await call.reply(200, view_of(*sandbox));
}

Async<Result<>> remove(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  const auto removal =
      CO_TRY(call.flag("force")) ? broker::Removal::forced : broker::Removal::careful;
  const auto report = CO_TRY(co_await call.broker.sandboxes.remove(sandbox, removal));
  if (report.folders.empty()) co_return co_await call.reply_empty();
  co_return co_await call.reply(200, view_of(report));
}

Async<Result<>> checkpoint(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  const auto report = CO_TRY(co_await sandbox->checkpoint(CO_TRY(call.flag("full"))));
  co_return co_await call.reply(200, view_of(report));
}

}  // namespace

std::span<const Route> sandbox_routes() {
  static constexpr std::array routes{
      Route{"POST", "/v1/sandboxes", "", create},
      Route{"GET", "/v1/sandboxes", "cursor limit label", list},
      Route{"GET", "/v1/sandboxes/{name}", "", inspect},
      Route{"DELETE", "/v1/sandboxes/{name}", "force", remove},
      Route{"POST", "/v1/sandboxes/{name}/checkpoint", "full", checkpoint},
  };
  return routes;
}

}  // namespace berth::api
