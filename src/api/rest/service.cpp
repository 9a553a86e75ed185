#include "api/rest/service.hpp"

#include "api/access.hpp"
#include "api/console/session.hpp"
#include "api/mcp/route.hpp"
#include "api/rest/call.hpp"
#include "api/rest/problem.hpp"
#include "api/rest/views.hpp"

namespace berth::api {
namespace {

const std::vector<Route>& all_routes() {
  static const auto all = [] {
    std::vector<Route> routes;
    for (const auto group :
         {command_routes(), file_routes(),      sandbox_routes(), lifecycle_routes(),
          feed_routes(),    workspace_routes(), version_routes(), agent_routes(),
          profile_routes(), build_routes(),     image_routes(),   broker_routes(),
          network_routes(), secret_routes(),    token_routes(),   check_routes(),
          text_routes(),    store_routes(),     session_routes(), mcp::routes()}) {
      routes.insert(routes.end(), group.begin(), group.end());
    }
    return routes;
  }();
  return all;
}

// A stranger learns nothing, not even which routes there are.
Async<Result<>> dispatch(Call& call, const Lookup<Route>& lookup) {
  broker::Context& context = call.broker.context;
  const http::Request& request = call.exchange.request();
  if (lookup.route == nullptr || !lookup.route->is_public) {
    Admitted admitted = CO_TRY(admit(call.broker, call.exchange));
    call.owner = admitted.caller.owner;
    call.is_member = admitted.caller.is_member;
    call.session = std::move(admitted.session);
    call.attendance = std::move(admitted.attendance);
  }
  if (lookup.route == nullptr && lookup.other_methods.empty()) {
    co_return fail(Errc::not_found, "there is no such route; docs/openapi.yaml lists them");
  }
  if (lookup.route == nullptr) {
    co_return fail(Errc::method_not_allowed, "this route takes {}",
                   join(lookup.other_methods, ", "));
  }
  std::string known(lookup.route->query);
  if (call.session) known += format(" {}", console::query_parameters);
  call.query = CO_TRY(query_of(request, known));
  const auto under_way = CO_TRY(begin_call(context, lookup.route->is_resumable));
  co_return co_await lookup.route->handle(call);
}

Async<> send_problem(http::Exchange& exchange, Errc code, json::Object problem,
                     http::Headers headers) {
  headers.emplace_back("Content-Type", "application/problem+json");
  if (code == Errc::unauthorized) headers.emplace_back("WWW-Authenticate", "Bearer");
  if (code == Errc::busy) headers.emplace_back("Retry-After", "1");
  const http::Response response{status_of(code), std::move(headers)};
  ignore(co_await exchange.respond(response, json::serialize(problem) + "\n"));
}

}  // namespace

Async<> refuse(http::Exchange& exchange, Error error) {
  co_await send_problem(exchange, error.code, problem_of(error), {});
}

Async<> serve_rest(broker::Broker& broker, http::Exchange& exchange) {
  const auto began = Clock::now();
  const http::Request& request = exchange.request();
  const bool is_probe = request.method == "HEAD" && path_of(request) == "/healthz";
  const auto lookup = find_route(all_routes(), is_probe ? "GET" : request.method, path_of(request));
  Call call{.broker = broker, .exchange = exchange, .path = lookup.parameters};
  const auto handled = co_await dispatch(call, lookup);

  if (!handled && exchange.status() == 0) {
    const Error& error = handled.error();
    json::Object problem = problem_of(error);
    if (call.command_started) note_start(problem, error, *call.command_started);
    http::Headers headers;
    if (error.code == Errc::method_not_allowed)
      headers = {{"Allow", join(lookup.other_methods, ", ")}};
    co_await send_problem(exchange, error.code, std::move(problem), std::move(headers));
  }

  if (handled && lookup.route->is_public) co_return;
  Visit visit{.owner = call.owner, .began = began};
  if (lookup.route != nullptr) {
    visit.method = lookup.route->method;
    visit.route = lookup.route->path;
  }
  // A secret's name that is refused may be its value.
  if (!call.owner.empty() && !call.path.empty() && (handled || call.path[0].first != "secret"))
    visit.name = call.path[0].second;
  record(broker.context, visit, exchange.status(), handled);
}

std::vector<std::string> list_routes() {
  std::vector<std::string> lines;
  for (const Route& route : all_routes())
    lines.push_back(format("{} {}", route.method, route.path));
  return lines;
}

}  // namespace berth::api
