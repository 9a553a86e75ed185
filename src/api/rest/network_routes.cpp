#include <array>

#include "api/preview/preview.hpp"
#include "api/rest/call.hpp"
#include "api/rest/requests.hpp"
#include "api/rest/views.hpp"
#include "base/text.hpp"

// Egress, ports and previews.
namespace berth::api {
namespace {

constexpr std::int64_t default_preview_ms = 24LL * 60 * 60 * 1000;

Async<Result<>> show_egress(Call& call) {
  co_return co_await call.reply(200, view_of(CO_TRY(call.sandbox())->spec().egress));
}

Async<Result<>> set_egress(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  const json::Value body = CO_TRY(co_await call.json_body());
  const EgressGrant wanted = CO_TRY(read_egress(body, ""));
  const auto how = CO_TRY(call.flag("add")) ? broker::Granting::add : broker::Granting::replace;
  CO_TRY(co_await sandbox->change_egress([&](const broker::Grants& present) {
    return decide_grant(call.broker.context, call.caller(), present, wanted, how);
  }));
  co_return co_await call.reply(200, view_of(sandbox->spec().egress));
}

Async<Result<>> egress_log(Call& call) {
  Page page = CO_TRY(Page::of(call));
  const auto sandbox = CO_TRY(call.sandbox());
  broker::Context& context = call.broker.context;
  ignore(co_await context.journal.flush());
  const store::SandboxKey key = sandbox->record().key();
  for (const auto& decision : CO_TRY(co_await context.with_store(
           [&](store::Store& store) { return store.decisions(key); }))) {
    page.offer(format("{:020}{} {:05}{}", decision.last_ms, decision.host, decision.port,
                      decision.verdict),
               [&] { return view_of(decision, *sandbox); });
  }
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> connect_to_port(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  const std::uint16_t port = parse_number<std::uint16_t>(call.path_value("port")).value_or(0);
  if (port == 0)
    co_return fail(Errc::invalid_request, "a port is a number from 1 to {}", UINT16_MAX);
  auto [stream, on_traffic] = CO_TRY(co_await sandbox->connect_to(port));
  const auto socket = CO_TRY(co_await call.exchange.upgrade());
  co_await http::join(*socket, std::move(stream), std::move(on_traffic));
  co_return Result<>{};
}

Async<Result<>> create_preview(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const auto port = static_cast<std::uint16_t>(fields.integer("port", 1, UINT16_MAX).value_or(0));
  if (port == 0) fields.reject("port", "the number that the server in the sandbox listens on");
  const std::int64_t expires_ms =
      unix_time_ms() + fields.integer("ttlMs", 1, longest_period_ms).value_or(default_preview_ms);
  CO_TRY(fields.finish());

  const broker::Context& context = call.broker.context;
  if (context.preview_site.port == 0) CO_TRY(context.open_side_port());
  const std::string origin = origin_of(context.preview_site, {sandbox->record().id, port});
  const std::string token = sign_preview(context, *sandbox, port, expires_ms);
  co_return co_await call.reply(
      201, json::Object{{"url", format("{}/?{}={}", origin, preview_parameter, token)},
                        {"origin", origin},
                        {"token", token},
                        {"expiresAt", format_time(expires_ms)}});
}

}  // namespace

std::span<const Route> network_routes() {
  static constexpr std::array routes{
      Route{"GET", "/v1/sandboxes/{name}/egress", "", show_egress},
      Route{"PUT", "/v1/sandboxes/{name}/egress", "add", set_egress},
      Route{"GET", "/v1/sandboxes/{name}/egress/log", "cursor limit", egress_log},
      Route{"GET", "/v1/sandboxes/{name}/ports/{port}", "", connect_to_port, false, true},
      Route{"POST", "/v1/sandboxes/{name}/previews", "", create_preview},
  };
  return routes;
}

}  // namespace berth::api
