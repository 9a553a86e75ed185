#include <algorithm>
#include <array>
#include <set>

#include "api/rest/call.hpp"
#include "api/rest/problem.hpp"
#include "api/rest/requests.hpp"
#include "api/rest/views.hpp"
#include "api/rest/workspace_views.hpp"
#include "async/crew.hpp"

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

Async<Result<>> create_sandbox(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  const SandboxRequest request = CO_TRY(read_sandbox_request(body));
  const auto idempotency = CO_TRY(call.idempotency(body));
  const auto obtained =
      CO_TRY(co_await call.broker.sandboxes.get_or_create(call.caller(), request, idempotency));
  co_return co_await call.reply(obtained.is_new ? 201 : 200, view_of(*obtained.sandbox));
}

Async<Result<>> list_sandboxes(Call& call) {
  Page page = CO_TRY(Page::of(call));
  const bool is_about_everyone = CO_TRY(call.is_about_everyone());
  for (const auto& sandbox : CO_TRY(call.sandboxes())) {
    if (!has_labels(*sandbox, call.query)) continue;
    const store::SandboxRecord& record = sandbox->record();
    // A space comes before all that a name may hold, so the keys are in order too.
    page.offer(is_about_everyone ? format("{} {}", record.owner, record.name) : record.name,
               [&] { return view_of(*sandbox); });
  }
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> inspect_sandbox(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  const broker::Usage usage = co_await sandbox->measure(true);
  json::Object view = view_of(*sandbox);
  view["usage"] = view_of(usage);
  co_return co_await call.reply(200, std::move(view));
}

Async<Result<>> measure(Call& call) {
  constexpr std::size_t measured_at_once = 16;
  std::set<std::string> ids;
  for (const auto& [name, value] : call.query) {
    if (name == "id") ids.insert(value);
  }
  auto sandboxes = CO_TRY(call.sandboxes());
  std::erase_if(sandboxes, [&](const auto& sandbox) {
    return !sandbox->lifecycle().is_awake() ||
           (!ids.empty() && !ids.contains(sandbox->record().id));
  });
  json::Array items(sandboxes.size());
  co_await async::for_each_index(
      sandboxes.size(), measured_at_once, [&](std::size_t index) -> Async<> {
        json::Object item = view_of(co_await sandboxes[index]->measure(false));
        item.insert(
            {{"id", sandboxes[index]->record().id}, {"measuredAt", format_time(unix_time_ms())}});
        items[index] = std::move(item);
      });
  co_return co_await call.reply(200, json::Object{{"items", std::move(items)}});
}

Result<broker::Removal> removal_of(const Call& call) {
  return TRY(call.flag("force")) ? broker::Removal::forced : broker::Removal::careful;
}

Async<Result<>> remove_sandbox(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  const auto removal = CO_TRY(removal_of(call));
  const auto report = CO_TRY(co_await call.broker.sandboxes.remove(sandbox, removal));
  if (report.folders.empty()) co_return co_await call.reply_empty();
  co_return co_await call.reply(200, view_of(report));
}

Async<Result<>> remove_by_label(Call& call) {
  if (CO_TRY(call.required("label")).empty()) {
    co_return fail(Errc::invalid_request, "'label' must be KEY=VALUE, or KEY for any value");
  }
  const auto removal = CO_TRY(removal_of(call));
  auto doomed = call.broker.sandboxes.list(call.owner);
  std::erase_if(doomed, [&](const auto& sandbox) { return !has_labels(*sandbox, call.query); });
  const auto results = co_await call.broker.sandboxes.remove_all(doomed, removal);

  json::Array items;
  for (std::size_t index = 0; index < doomed.size(); ++index) {
    const auto& result = results[index];
    json::Object item{{"name", doomed[index]->record().name}, {"removed", result.has_value()}};
    if (!result) item["error"] = problem_of(result.error());
    if (result && !result->folders.empty()) item["commit"] = view_of(*result);
    items.emplace_back(std::move(item));
  }
  co_return co_await call.reply(200, json::Object{{"items", std::move(items)}});
}

}  // namespace

std::span<const Route> sandbox_routes() {
  static constexpr std::array routes{
      Route{"POST", "/v1/sandboxes", "", create_sandbox},
      Route{"GET", "/v1/sandboxes", "cursor limit label allOwners", list_sandboxes},
      Route{"GET", "/v1/usage", "id allOwners", measure},
      Route{"DELETE", "/v1/sandboxes", "force label", remove_by_label},
      Route{"GET", "/v1/sandboxes/{name}", "", inspect_sandbox},
      Route{"DELETE", "/v1/sandboxes/{name}", "force", remove_sandbox},
  };
  return routes;
}

}  // namespace berth::api
