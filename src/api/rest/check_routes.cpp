#include <array>

#include "api/rest/call.hpp"
#include "api/rest/views.hpp"
#include "base/text.hpp"
#include "check/check.hpp"

namespace berth::api {
namespace {

json::Object row_view(const checking::Row& row) {
  return {{"group", row.group},
          {"name", row.name},
          {"verdict", name_of(row.judgement.verdict)},
          {"detail", to_utf8(row.judgement.detail)}};
}

Async<Result<>> check_boundary(Call& call) {
  checking::Check check(
      call.broker,
      call.query_value("provider").value_or(call.broker.context.policy.default_provider),
      call.query_value("image"), call.query_value("canary"));
  const auto watch = call.exchange.on_hangup([&] { check.abandon(); });
  const checking::Report report = CO_TRY(co_await check.run());
  json::Array rows;
  for (const checking::Row& row : report.rows) rows.emplace_back(row_view(row));
  co_return co_await call.reply(200, json::Object{{"provider", report.provider},
                                                  {"image", report.image},
                                                  {"ok", report.all_held()},
                                                  {"checks", std::move(rows)},
                                                  {"exposures", array_of(report.exposures)}});
}

}  // namespace

std::span<const Route> check_routes() {
  static constexpr std::array routes{
      Route{"POST", "/v1/check", "provider image canary", for_operator<check_boundary>}};
  return routes;
}

}  // namespace berth::api
