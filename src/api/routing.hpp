#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/defer.hpp"
#include "base/text.hpp"
#include "broker/context.hpp"
#include "http/server.hpp"

// What the protocols have in common, from a request's arrival to its line in the log.
namespace berth::api {

using Parameters = std::vector<std::pair<std::string, std::string>>;

std::string_view path_of(const http::Request& request);
std::string_view header_of(const http::Request& request, std::string_view name);

// Refuses a parameter that is not among `known`, which has spaces between them.
Result<Parameters> query_of(const http::Request& request, std::string_view known);

// `pattern` is "/v1/sandboxes/{name}" or the like.
std::optional<Parameters> match(std::string_view pattern,
                                std::span<const std::string_view> segments);

template <typename Route>
struct Lookup {
  const Route* route = nullptr;
  Parameters parameters;
  std::vector<std::string> other_methods;
};

template <typename Route>
Lookup<Route> find_route(const std::vector<Route>& routes, std::string_view method,
                         std::string_view path) {
  const auto segments = split(path, '/');
  Lookup<Route> lookup;
  for (const Route& route : routes) {
    auto parameters = match(route.path, segments);
    if (parameters && route.method == method) return {&route, std::move(*parameters)};
    if (parameters) lookup.other_methods.emplace_back(route.method);
  }
  return lookup;
}

// A broker that is stopping refuses calls, and waits for those that hold the result, unless they
// only watch.
Result<std::shared_ptr<void>> begin_call(broker::Context& context, bool is_resumable);

struct Visit {
  std::string_view method;
  std::string_view route;  // Its pattern and not the target, whose query can hold anything.
  std::string_view owner;
  std::string_view name;
  Clock::time_point began;
};

// In the metrics and the log.
void record(broker::Context& context, const Visit& visit, int status, const Result<>& outcome);
// A request that was for a sandbox's own port: in the metrics alone.
void record_preview(broker::Context& context, int status);

}  // namespace berth::api
