#include "api/rest/service.hpp"

#include <algorithm>

#include "api/access.hpp"
#include "api/preview/preview.hpp"
#include "api/rest/call.hpp"
#include "api/rest/problem.hpp"
#include "api/rest/views.hpp"
#include "base/encoding.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace berth::api {
namespace {

const std::vector<Route>& all_routes() {
  static const auto all = [] {
    std::vector<Route> routes;
    for (const auto group : {command_routes(), file_routes(), sandbox_routes(), lifecycle_routes(),
                             feed_routes(), workspace_routes(), version_routes(), agent_routes(),
                             profile_routes(), build_routes(), image_routes(), broker_routes(),
                             network_routes(), secret_routes(), token_routes(), check_routes()}) {
      routes.insert(routes.end(), group.begin(), group.end());
    }
    return routes;
  }();
  return all;
}

std::optional<Parameters> match(std::string_view pattern,
                                std::span<const std::string_view> segments) {
  const auto wanted = split(pattern, '/');
  if (wanted.size() != segments.size()) return std::nullopt;
  Parameters parameters;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    if (!wanted[index].starts_with('{')) {
      if (wanted[index] != segments[index]) return std::nullopt;
      continue;
    }
    auto value = percent_decode(segments[index]);
    if (!value || value->empty()) return std::nullopt;
    parameters.emplace_back(wanted[index].substr(1, wanted[index].size() - 2), std::move(*value));
  }
  return parameters;
}

struct Lookup {
  const Route* route = nullptr;
  Parameters parameters;
  std::vector<std::string> other_methods;
};

Lookup find_route(std::string_view method, std::string_view path) {
  const auto segments = split(path, '/');
  Lookup lookup;
  for (const Route& route : all_routes()) {
    auto parameters = match(route.path, segments);
    const bool is_probe = route.is_public && method == "HEAD";
    if (parameters && (route.method == method || is_probe)) return {&route, std::move(*parameters)};
    if (parameters) lookup.other_methods.emplace_back(route.method);
  }
  return lookup;
}

Result<Parameters> parse_query(std::string query, const Route& route) {
  std::ranges::replace(query, '+', ' ');
  const auto known = split(route.query, ' ');
  Parameters parameters;
  for (const auto pair : split(query, '&')) {
    if (pair.empty()) continue;
    const auto name = pair.substr(0, pair.find('='));
    auto value = percent_decode(pair.substr(std::min(pair.size(), name.size() + 1)));
    if (name.empty() || std::ranges::count(known, name) == 0) {
      return fail(Errc::invalid_request, "this route has no query parameter {}{}", quote(name),
                  route.query.empty() ? "" : suggestion(name, known));
    }
    if (!value) return fail(Errc::invalid_request, "in '{}', write a percent sign as %25", name);
    parameters.emplace_back(name, std::move(*value));
  }
  return parameters;
}

// A stranger learns nothing, not even which routes there are.
Async<Result<>> dispatch(Call& call, const Lookup& lookup) {
  broker::Context& context = call.broker.context;
  const http::Request& request = call.exchange.request();
  std::shared_ptr<void> attendance;
  if (lookup.route == nullptr || !lookup.route->is_public) {
    const broker::Caller caller = CO_TRY(authenticate(context, request));
    call.owner = caller.owner;
    call.is_member = caller.is_member;
    attendance = CO_TRY(attend(context, call.owner, call.exchange));
  }
  if (lookup.route == nullptr && lookup.other_methods.empty()) {
    co_return fail(Errc::not_found, "there is no such route; docs/openapi.yaml lists them");
  }
  if (lookup.route == nullptr) {
    co_return fail(Errc::method_not_allowed, "this route takes {}",
                   join(lookup.other_methods, ", "));
  }
  if (const auto mark = request.target.find('?'); mark != std::string::npos) {
    call.query = CO_TRY(parse_query(request.target.substr(mark + 1), *lookup.route));
  }
  if (context.is_draining)
    co_return fail(Errc::unavailable, "the broker is stopping; try again shortly");
  const int weight = lookup.route->is_resumable ? 0 : 1;
  context.calls_under_way += weight;
  const Defer leave([&] {
    context.calls_under_way -= weight;
    context.work_ended.notify();
  });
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

Async<> refuse(http::Exchange& exchange, Error error) {
  co_await send_problem(exchange, error.code, problem_of(error), {});
}

std::optional<broker::Preview> preview_of(const broker::Broker& broker,
                                          const http::Exchange& exchange) {
  return preview_at(broker.context.preview_site,
                    http::find_header(exchange.request().headers, "Host").value_or(""));
}

Async<> handle_preview(broker::Broker& broker, http::Exchange& exchange) {
  const auto preview = preview_of(broker, exchange);
  if (!preview)
    co_return co_await refuse(
        exchange, {Errc::not_found, "this is not a preview's host; `berth preview` prints one"});
  const auto served = co_await serve_preview(broker, exchange, *preview);
  if (!served && exchange.status() == 0) co_await refuse(exchange, served.error());
  broker.context.metrics.add(broker::Metrics::Name::requests,
                             {{"method", ""},
                              {"route", "preview"},
                              {"status", format("{}xx", std::min(exchange.status() / 100, 5))}});
}

Async<> handle(broker::Broker& broker, http::Exchange& exchange) {
  const auto began = Clock::now();
  const std::string_view target = exchange.request().target;
  const Lookup lookup = find_route(exchange.request().method, target.substr(0, target.find('?')));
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
  broker.context.metrics.add(broker::Metrics::Name::requests,
                             {{"method", lookup.route != nullptr ? lookup.route->method : ""},
                              {"route", lookup.route != nullptr ? lookup.route->path : ""},
                              {"status", std::to_string(exchange.status())}});

  // The route's pattern and not the target, whose query can hold anything.
  const bool is_ours = !handled && status_of(handled.error().code) == 500;
  // A secret's name that is refused may be its value.
  const bool is_named =
      !call.owner.empty() && !call.path.empty() && (handled || call.path[0].first != "secret");
  const auto elapsed = std::chrono::duration_cast<Milliseconds>(Clock::now() - began);
  log::info("request", {{"method", lookup.route != nullptr ? lookup.route->method : ""},
                        {"route", lookup.route != nullptr ? lookup.route->path : ""},
                        {"owner", call.owner},
                        {"name", is_named ? call.path[0].second : ""},
                        {"status", exchange.status()},
                        {"code", handled ? "" : name_of(handled.error().code)},
                        {"ms", elapsed.count()}});
  if (is_ours) log::error("request_failed", {{"error", handled.error().message}});
}

}  // namespace

http::Service make_service(broker::Broker& broker) {
  return {.handle =
              [&broker](http::Exchange& exchange) {
                return preview_of(broker, exchange) ? handle_preview(broker, exchange)
                                                    : handle(broker, exchange);
              },
          .refuse = refuse};
}

http::Service make_preview_service(broker::Broker& broker) {
  return {
      .handle = [&broker](http::Exchange& exchange) { return handle_preview(broker, exchange); },
      .refuse = refuse};
}

std::vector<std::string> list_routes() {
  std::vector<std::string> lines;
  for (const Route& route : all_routes())
    lines.push_back(format("{} {}", route.method, route.path));
  return lines;
}

}  // namespace berth::api
