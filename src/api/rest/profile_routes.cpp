#include <array>

#include "api/rest/build_views.hpp"
#include "api/rest/call.hpp"
#include "api/rest/requests.hpp"
#include "base/text.hpp"

namespace berth::api {
namespace {

Result<broker::Profiles::Handle> profile_of(const Call& call) {
  return call.broker.context.profiles.require(call.owner, call.path_value("agent"));
}

Async<Result<>> reply_with_profile(Call& call, const std::vector<std::string>& notes) {
  const auto profile = CO_TRY(profile_of(call));
  const EgressGrant wanted = profile->spec.egress.value_or(EgressGrant{});
  co_return co_await call.reply(
      200, json::Object{{"profile", view_of_profile(profile->spec)},
                        {"grantedEgress", view_of(call.broker.context.profiles.granted(
                                              call.owner, profile->agent, wanted))},
                        {"prebuild", view_of_prebuilds(call.broker, *profile)},
                        {"deployedAt", format_time(profile->deployed_ms)},
                        {"notes", array_of(notes)}});
}

Async<Result<>> inspect_profile(Call& call) {
  co_return co_await reply_with_profile(call, {});
}

Async<Result<>> deploy(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  SandboxRequest profile = CO_TRY(read_sandbox_request(body));
  profile.agent = call.path_value("agent");
  const auto notes = CO_TRY(co_await call.broker.deploy(call.caller(), std::move(profile)));
  co_return co_await reply_with_profile(call, notes);
}

Async<Result<>> show_prebuilds(Call& call) {
  co_return co_await call.reply(200, view_of_prebuilds(call.broker, *CO_TRY(profile_of(call))));
}

Async<Result<>> toggle_prebuilds(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const auto is_on = fields.boolean("enabled");
  if (!is_on) fields.reject("enabled", "true or false");
  CO_TRY(fields.finish());
  CO_TRY(
      co_await call.broker.toggle_prebuilds(call.owner, call.path_value("agent"), is_on == true));
  co_return co_await show_prebuilds(call);
}

Async<Result<>> show_hooks(Call& call) {
  co_return co_await call.reply(200, view_of_hooks(*CO_TRY(call.sandbox())));
}

}  // namespace

std::span<const Route> profile_routes() {
  static constexpr std::array routes{
      Route{"GET", "/v1/agents/{agent}/profile", "", inspect_profile},
      Route{"PUT", "/v1/agents/{agent}/profile", "", deploy},
      Route{"GET", "/v1/agents/{agent}/prebuild", "", show_prebuilds},
      Route{"PUT", "/v1/agents/{agent}/prebuild", "", toggle_prebuilds},
      Route{"GET", "/v1/sandboxes/{name}/hooks", "", show_hooks},
  };
  return routes;
}

}  // namespace berth::api
