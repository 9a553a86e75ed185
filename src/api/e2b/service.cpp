#include "api/e2b/service.hpp"

#include <sys/socket.h>

#include "api/access.hpp"
#include "api/e2b/call.hpp"
#include "api/e2b/connect.hpp"
#include "api/e2b/drafts.hpp"
#include "api/preview/preview.hpp"
#include "api/rest/problem.hpp"
#include "base/encoding.hpp"

namespace berth::api::e2b {
namespace {

constexpr std::string_view key_header = "X-API-Key";
constexpr std::string_view id_header = "E2b-Sandbox-Id";
constexpr std::string_view port_header = "E2b-Sandbox-Port";
constexpr std::string_view access_header = "X-Access-Token";
constexpr std::string_view traffic_header = "E2B-Traffic-Access-Token";

std::vector<Route> all_of(std::initializer_list<std::span<const Route>> groups) {
  std::vector<Route> routes;
  for (const auto group : groups) routes.insert(routes.end(), group.begin(), group.end());
  return routes;
}

Lookup<Route> find_control_route(const http::Request& request) {
  static const auto routes = all_of({sandbox_routes(), listing_routes(), template_routes()});
  return find_route(routes, request.method, path_of(request));
}

Lookup<Route> find_envd_route(const http::Request& request) {
  static const auto routes = all_of({process_routes(), filesystem_routes(), transfer_routes()});
  return find_route(routes, request.method, path_of(request));
}

// A signed URL has nothing else that says whom it is for.
bool is_signed(const http::Request& request) {
  return path_of(request) == "/files" && request.target.contains("signature=");
}

std::optional<broker::Preview> addressee_of(const http::Request& request) {
  const std::string_view id = header_of(request, id_header);
  if (id.empty() && !is_signed(request)) return std::nullopt;
  const std::string_view port = header_of(request, port_header);
  return broker::Preview{std::string(id),
                         port.empty() ? envd_port : parse_number<std::uint16_t>(port).value_or(0)};
}

bool presents(const Call& call, std::string_view header, const std::string& token) {
  return equal_in_constant_time(token, header_of(call.exchange.request(), header));
}

Async<Result<>> follow(Call& call, const Route& route) {
  const auto attendance =
      call.owner.empty() ? nullptr : CO_TRY(attend(call.broker.context, call.owner, call.exchange));
  const auto under_way = CO_TRY(begin_call(call.broker.context, route.manner == Manner::stream));
  co_return co_await route.handle(call);
}

Async<Result<>> serve_control(Call& call, const Route* route) {
  const http::Request& request = call.exchange.request();
  if (route == nullptr || !route->has_own_credential) {
    const auto caller = holder_of(call.broker.context, trim(header_of(request, key_header)));
    if (!caller) {
      co_return fail(Errc::unauthorized,
                     "this broker does not know that key; `berth e2b env` prints E2B_API_KEY");
    }
    call.owner = caller->owner;
    call.is_member = caller->is_member;
  }
  if (route == nullptr) {
    const std::string_view path = path_of(request);
    std::string_view instead = "docs/e2b.md lists what is";
    if (path.starts_with("/volume")) instead = "use a snapshot, or a workspace of its own API";
    if (path.starts_with("/secrets")) instead = "use `envs`, or `berth secret` with its own API";
    co_return not_supported(format("{} {}", request.method, quote(path)), instead);
  }
  call.query = CO_TRY(query_of(request, route->query));
  co_return co_await follow(call, *route);
}

Async<Result<>> serve_envd(Call& call, const Route* route, const std::string& id) {
  const http::Request& request = call.exchange.request();
  if (!call.target && !id.empty()) co_return not_found(id);
  if (route == nullptr)
    co_return not_supported(quote(path_of(request)), "docs/e2b.md lists what is");
  call.query = CO_TRY(query_of(request, route->query));
  if (call.query_value("signature")) {
    call.target = CO_TRY(find_signer(call, call.target));
  } else if (!call.target ||
             !presents(call, access_header, access_token(call.broker.context, *call.target))) {
    if (route->has_own_credential && call.target && !call.target->record().term.is_over)
      co_return co_await call.reply_empty();
    if (route->has_own_credential) co_return not_found(id);
    co_return fail(Errc::unauthorized, "the access token is not this sandbox's; connect again");
  }
  call.owner = call.target->record().owner;

  // "Basic", and a user's name with no password.
  const std::string_view basic = header_of(request, "Authorization");
  const std::string name =
      basic.starts_with("Basic ") ? from_base64(basic.substr(6)).value_or("") : "";
  call.user = call.query_value("username").value_or(name.substr(0, name.find(':')));
  // Work that is frozen cannot answer. The SDK takes a dropped connection as its cue to ask why.
  const auto watch = call.broker.terms.on_end(
      *call.target, [&] { ::shutdown(call.exchange.socket(), SHUT_RDWR); });
  co_return co_await follow(call, *route);
}

Async<Result<>> serve_port(Call& call, const broker::Preview& preview) {
  broker::Context& context = call.broker.context;
  http::Request request = call.exchange.request();
  if (preview.port == 0 || !request.target.starts_with('/'))
    co_return fail(Errc::invalid_request, "give a path, and a port from 1 to 65535");
  if (!call.target) co_return not_found(preview.sandbox_id);
  const Network network = identity_of(call.target->record()).network;
  const bool is_interpreters = preview.port == interpreter_port;
  const bool is_public = network.is_public && context.policy.allow_public_ports && !is_interpreters;
  const bool may_execute = is_interpreters && path_of(request) == "/execute" &&
                           presents(call, access_header, access_token(context, *call.target));
  if (!is_public && !may_execute &&
      !presents(call, traffic_header, traffic_token(context, *call.target))) {
    co_return fail(
        Errc::forbidden, "this port needs the header {}, with the sandbox's trafficAccessToken{}",
        traffic_header, is_interpreters ? "" : "; for a browser, `berth preview` prints a link");
  }
  call.owner = call.target->record().owner;
  const auto attendance = CO_TRY(attend(context, call.owner, call.exchange));
  if (is_interpreters && is_for_interpreter(request)) co_return co_await serve_interpreter(call);

  CO_TRY(co_await call.reach());
  const auto connection = co_await call.target->connect_to(preview.port);
  if (!connection && !live_sandbox(call.broker, preview.sandbox_id))
    co_return not_found(preview.sandbox_id);
  if (!connection) {
    co_return co_await call.reply(
        502, json::Object{{"code", 502},
                          {"message", "The sandbox is running but port is not open"},
                          {"sandboxId", preview.sandbox_id},
                          {"port", preview.port}});
  }
  const auto watch = call.broker.terms.on_end(*call.target, [&] { connection->stream->abort(); });
  for (const std::string_view name : {id_header, port_header, traffic_header})
    http::remove_header(request.headers, name);
  if (identify(context, request)) http::remove_header(request.headers, "Authorization");
  std::string host = network.masked_host;
  if (const auto mark = host.find("${PORT}"); mark != std::string::npos)
    host.replace(mark, 7, std::to_string(preview.port));
  co_return co_await pass_to_port(context.preview_site, call.exchange, std::move(request),
                                  {preview, *connection, host});
}

// The SDKs take a 404 for "there is none", retry a 502, and from a sandbox take it for "it is
// gone".
int status_for(const Error& error, Manner manner) {
  if (error.code == Errc::unsupported) return manner == Manner::control ? 400 : 501;
  if (error.code == Errc::quota_exceeded && manner == Manner::control) return 429;
  const bool is_of_path = error.code == Errc::is_a_directory || error.code == Errc::not_a_directory;
  if (is_of_path) return 400;
  const int status = status_of(error.code);
  return status == 502 ? 500 : status;
}

Async<> refuse(Call& call, const Error& error, Manner manner, const std::string& id) {
  const bool is_gone =
      manner != Manner::control && (error.code == Errc::sandbox_not_found ||
                                    (!call.owner.empty() && call.target->record().term.is_over));
  const Error told = as_envd_would(error, call.user);
  http::Exchange& exchange = call.exchange;
  if (!is_gone && manner == Manner::unary) co_return co_await refuse_unary(exchange, told);
  if (!is_gone && manner == Manner::stream) co_return ignore(co_await Stream(exchange).end(told));

  const int status = is_gone ? 502 : status_for(told, manner);
  json::Object body{{"code", status},
                    {"message", is_gone ? "The sandbox was not found" : to_utf8(told.message)}};
  if (is_gone) body["sandboxId"] = to_utf8(id);
  if (manner == Manner::control && error.message.contains("Idempotency-Key was used"))
    body["error_code"] = "idempotency_request_mismatch";
  http::Response response{status, {{"Content-Type", "application/json"}}};
  if (error.code == Errc::busy) response.headers.emplace_back("Retry-After", "1");
  if (error.code == Errc::quota_exceeded || (status == 503 && !call.broker.context.is_draining))
    response.headers.emplace_back("Should-Retry", "false");
  ignore(co_await exchange.respond(response, json::serialize(body)));
}

}  // namespace

Service::Service(broker::Broker& broker) : broker_(broker), drafts_(std::make_shared<Drafts>()) {}

bool Service::claims(const http::Request& request,
                     const std::optional<broker::Preview>& host) const {
  if (host) {
    const Handle sandbox = broker_.sandboxes.with_id(host->sandbox_id);
    return (!sandbox || !sandbox->record().e2b.empty()) &&
           !has_preview_credential(broker_.context, request);
  }
  if (request.target.starts_with("/v1/")) return addressee_of(request).has_value();
  return addressee_of(request) || !header_of(request, key_header).empty() ||
         request.target.starts_with("/volumecontent/") ||
         find_control_route(request).route != nullptr;
}

Async<> Service::serve(http::Exchange& exchange, std::optional<broker::Preview> host) {
  const auto began = Clock::now();
  const http::Request& request = exchange.request();
  const auto addressee = host ? host : addressee_of(request);
  const std::string id = addressee ? addressee->sandbox_id : "";
  Call call{{.broker = broker_, .exchange = exchange}, *drafts_, live_sandbox(broker_, id)};

  Lookup<Route> lookup;
  Result<> served;
  if (!addressee) {
    lookup = find_control_route(request);
    call.path = lookup.parameters;
    served = co_await serve_control(call, lookup.route);
  } else if (addressee->port == envd_port) {
    lookup = find_envd_route(request);
    served = co_await serve_envd(call, lookup.route, id);
  } else {
    served = co_await serve_port(call, *addressee);
  }
  const Route route = lookup.route != nullptr
                          ? *lookup.route
                          : Route{.manner = addressee ? Manner::http : Manner::control};
  if (!served && exchange.status() == 0) co_await refuse(call, served.error(), route.manner, id);

  if (addressee && addressee->port != envd_port) {
    record_preview(broker_.context, exchange.status());
    co_return;
  }
  Visit visit{route.method, route.path, call.owner, "", began};
  if (!call.owner.empty()) visit.name = call.path.empty() ? id : call.path.front().second;
  record(broker_.context, visit, exchange.status(), served);
}

}  // namespace berth::api::e2b
