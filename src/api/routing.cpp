#include "api/routing.hpp"

#include <algorithm>

#include "api/rest/problem.hpp"
#include "base/encoding.hpp"
#include "base/log.hpp"

namespace berth::api {

std::string_view path_of(const http::Request& request) {
  return std::string_view(request.target).substr(0, request.target.find('?'));
}

std::string_view header_of(const http::Request& request, std::string_view name) {
  return http::find_header(request.headers, name).value_or("");
}

Result<Parameters> query_of(const http::Request& request, std::string_view known) {
  std::string query =
      request.target.substr(std::min(request.target.size(), path_of(request).size() + 1));
  std::ranges::replace(query, '+', ' ');
  const auto names = split(known, ' ');
  Parameters parameters;
  for (const auto pair : split(query, '&')) {
    if (pair.empty()) continue;
    const auto name = pair.substr(0, pair.find('='));
    auto value = percent_decode(pair.substr(std::min(pair.size(), name.size() + 1)));
    if (name.empty() || std::ranges::count(names, name) == 0) {
      return fail(Errc::invalid_request, "this route has no query parameter {}{}", quote(name),
                  known.empty() ? "" : suggestion(name, names));
    }
    if (!value) return fail(Errc::invalid_request, "in '{}', write a percent sign as %25", name);
    parameters.emplace_back(name, std::move(*value));
  }
  return parameters;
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

Result<std::shared_ptr<void>> begin_call(broker::Context& context, bool is_resumable) {
  if (context.is_draining)
    return fail(Errc::unavailable, "the broker is stopping; try again shortly");
  if (is_resumable) return nullptr;
  ++context.calls_under_way;
  return std::shared_ptr<void>(nullptr, [&context](void* /*nothing*/) {
    --context.calls_under_way;
    context.work_ended.notify();
  });
}

void record(broker::Context& context, const Visit& visit, int status, const Result<>& outcome) {
  context.metrics.add(
      broker::Metrics::Name::requests,
      {{"method", visit.method}, {"route", visit.route}, {"status", std::to_string(status)}});
  const auto elapsed = std::chrono::duration_cast<Milliseconds>(Clock::now() - visit.began);
  log::info("request", {{"method", visit.method},
                        {"route", visit.route},
                        {"owner", visit.owner},
                        {"name", visit.name},
                        {"status", status},
                        {"code", outcome ? "" : name_of(outcome.error().code)},
                        {"ms", elapsed.count()}});
  if (!outcome && status_of(outcome.error().code) == 500)
    log::error("request_failed", {{"error", outcome.error().message}});
}

void record_preview(broker::Context& context, int status) {
  context.metrics.add(broker::Metrics::Name::requests,
                      {{"method", ""},
                       {"route", "preview"},
                       {"status", format("{}xx", std::min(status / 100, 5))}});
}

}  // namespace berth::api
