#include <unistd.h>

#include <algorithm>
#include <array>

#include "api/e2b/templates.hpp"
#include "api/rest/call.hpp"
#include "api/rest/event_stream.hpp"
#include "api/rest/views.hpp"
#include "base/install.hpp"
#include "base/text.hpp"

namespace berth::api {
namespace {

Async<Result<>> health(Call& call) {
  co_return co_await call.reply(200, json::Object{{"status", "ok"}});
}

Async<Result<>> status(Call& call) {
  const auto sandboxes = call.broker.sandboxes.list(call.owner);
  const auto running = std::ranges::count_if(
      sandboxes, [](const auto& sandbox) { return sandbox->lifecycle().is_awake(); });
  const broker::Policy& policy = call.broker.context.policy;
  const auto usual =
      co_await CO_TRY(call.broker.context.provider(policy.default_provider))->describe();
  co_return co_await call.reply(
      200, json::Object{{"version", version()},
                        {"pid", ::getpid()},
                        {"owner", call.owner},
                        {"defaultProvider", policy.default_provider},
                        {"defaultImage", call.broker.images.usual_name(usual.capabilities)},
                        {"sandboxes", sandboxes.size()},
                        {"running", running}});
}

Async<Result<>> list_providers(Call& call) {
  const broker::Context& context = call.broker.context;
  json::Array items;
  for (const std::string& name : context.policy.allowed_providers) {
    const auto description = co_await CO_TRY(context.provider(name))->describe();
    const auto available = description.available();
    json::Object view{{"name", name},
                      {"default", name == context.policy.default_provider},
                      {"available", available.has_value()},
                      {"prebuildsPaused", !context.builds.check_admitted(name)},
                      {"capabilities", view_of(description.capabilities)},
                      {"notes", array_of(description.warnings())}};
    if (!available) view["problem"] = to_utf8(available.error().message);
    items.emplace_back(std::move(view));
  }
  co_return co_await call.reply(200, json::Object{{"items", std::move(items)}});
}

Async<Result<>> report(Call& call, const std::string& provider,
                       const std::vector<Finding>& findings) {
  json::Array views;
  for (const Finding& finding : findings) views.emplace_back(view_of(finding));
  const bool ok = std::ranges::count(findings, Finding::Verdict::failed, &Finding::verdict) == 0;
  co_return co_await call.reply(
      200, json::Object{{"provider", provider}, {"ok", ok}, {"findings", std::move(views)}});
}

Async<Result<>> doctor(Call& call) {
  const auto provider =
      call.query_value("provider").value_or(call.broker.context.policy.default_provider);
  const auto findings = CO_TRY(co_await diagnose(call.broker, call.owner, provider));
  co_return co_await report(call, provider, findings);
}

Async<Result<>> set_up(Call& call) {
  const std::string name = call.path_value("provider");
  provider::Provider& provider = *CO_TRY(call.broker.context.allowed_provider(name));
  CO_TRY(co_await provider.set_up());
  const auto description = co_await provider.examine();
  co_return co_await report(call, name, description.findings);
}

Async<Result<>> show_settings(Call& call) {
  const Settings& chosen = call.broker.context.policy.settings;
  const bool is_bare = CO_TRY(call.flag("onlyChosen"));
  co_return co_await call.reply(200, view_of(is_bare ? chosen : resolve(default_settings, chosen)));
}

Async<Result<>> replace_settings(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  CO_TRY(co_await call.broker.set_settings(CO_TRY(read_settings(body, ""))));
  co_return co_await show_settings(call);
}

Async<Result<>> metrics(Call& call) {
  const http::Response response{200,
                                {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
  co_return co_await call.exchange.respond(response, call.broker.metrics());
}

// A private broker opens a port for this, since the SDKs cannot use its socket.
Async<Result<>> open_e2b(Call& call) {
  broker::Context& context = call.broker.context;
  CO_TRY(context.open_side_port());
  json::Object view{{"notes", co_await e2b::notes_on_templates(call)}};
  if (context.side_port != 0) view["url"] = format("http://127.0.0.1:{}", context.side_port);
  co_return co_await call.reply(200, std::move(view));
}

}  // namespace

std::span<const Route> broker_routes() {
  static constexpr std::array routes{
      Route{"GET", "/healthz", "", health, true},
      Route{"GET", "/v1/status", "", status},
      Route{"GET", "/v1/providers", "", list_providers},
      Route{"POST", "/v1/providers/{provider}/setup", "", for_operator<set_up>},
      Route{"POST", "/v1/doctor", "provider", for_operator<doctor>},
      Route{"GET", "/v1/settings", "onlyChosen", show_settings},
      Route{"PUT", "/v1/settings", "", for_operator<replace_settings>},
      Route{"POST", "/v1/e2b", "", open_e2b},
      Route{"GET", "/v1/events", "after follow sandbox allOwners", stream_events},
      Route{"GET", "/metrics", "", for_operator<metrics>},
  };
  return routes;
}

}  // namespace berth::api
