#include <array>

#include "api/rest/call.hpp"
#include "api/rest/views.hpp"
#include "base/text.hpp"
#include "profile/fields.hpp"

namespace berth::api {
namespace {

json::Object secret_view(const store::SecretRecord& secret) {
  json::Object view{{"name", secret.name},
                    {"scope", secret.owner == broker::deployment_owner ? "deployment" : "owner"},
                    {"hosts", array_of(secret.hosts)},
                    {"updatedAt", format_time(secret.updated_ms)}};
  if (const auto slash = secret.owner.find('/'); slash != std::string::npos) {
    view["scope"] = "agent";
    view["agent"] = secret.owner.substr(slash + 1);
  }
  if (!secret.header.empty()) view["header"] = secret.header;
  if (!secret.username.empty()) view["username"] = secret.username;
  return view;
}

Result<std::string> owner_in_scope(const Call& call) {
  const std::string scope = call.query_value("scope").value_or("owner");
  const auto agent = call.query_value("agent");
  if (agent) TRY(validate_plain_name("an agent's name", *agent));
  if (scope == "owner") return broker::Secrets::holder(call.owner, agent.value_or(""));
  if (agent)
    return fail(Errc::invalid_request, "a secret is an agent's or the deployment's, not both");
  if (scope != "deployment") {
    return fail(Errc::invalid_request, "'scope' must be owner or deployment, not {}", quote(scope));
  }
  TRY(call.require_operator());
  return std::string(broker::deployment_owner);
}

Async<Result<>> list_secrets(Call& call) {
  Page page = CO_TRY(Page::of(call));
  const broker::Secrets& secrets = call.broker.context.secrets;
  for (const auto& scope : {secrets.list(std::string(broker::deployment_owner)),
                            secrets.list(call.owner), secrets.list_of_agents(call.owner)}) {
    for (const store::SecretRecord& secret : scope) {
      page.offer(format("{} {}", secret.owner, secret.name), [&] { return secret_view(secret); });
    }
  }
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> set(Call& call) {
  const std::string owner = CO_TRY(owner_in_scope(call));
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const std::string value = fields.bytes("value").value_or("");
  const store::SecretRecord wanted{.owner = owner,
                                   .name = call.path_value("secret"),
                                   .hosts = fields.list_of_text("hosts"),
                                   .header = fields.text("header").value_or(""),
                                   .username = fields.text("username").value_or("")};
  CO_TRY(fields.finish());
  using enum broker::Secrets::Binding;
  const bool is_given =
      fields.value("hosts") != nullptr || !wanted.header.empty() || !wanted.username.empty();
  const auto secret = CO_TRY(
      co_await call.broker.context.secrets.set(wanted, value, is_given ? as_given : as_before));
  co_return co_await call.reply(200, secret_view(secret));
}

Async<Result<>> remove_secret(Call& call) {
  const std::string owner = CO_TRY(owner_in_scope(call));
  CO_TRY(co_await call.broker.context.secrets.remove(owner, call.path_value("secret")));
  co_return co_await call.reply_empty();
}

}  // namespace

std::span<const Route> secret_routes() {
  static constexpr std::array routes{
      Route{"GET", "/v1/secrets", "cursor limit", list_secrets},
      Route{"PUT", "/v1/secrets/{secret}", "agent scope", set},
      Route{"DELETE", "/v1/secrets/{secret}", "agent scope", remove_secret},
  };
  return routes;
}

}  // namespace berth::api
