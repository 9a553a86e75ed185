#include "broker/metrics.hpp"

#include <utility>

#include "base/format.hpp"

namespace berth::broker {
namespace {

struct Family {
  std::string_view name;
  std::string_view help;
};

// In the order of Metrics::Name.
constexpr auto families = std::to_array<Family>({
    {"berth_sandboxes", "Sandboxes in each state."},
    {"berth_starts_queued", "Starts that are waiting for room."},
    {"berth_breakers_open", "Pairs of provider and image whose starts are being refused."},
    {"berth_pool_machines", "Machines that are ready in the pool."},
    {"berth_version_cache_bytes", "What the cached versions are taken to fill."},
    {"berth_pool_starts_total", "Starts that took a machine from the pool."},
    {"berth_wakes_total", "Sandboxes that were started or woken, by how."},
    {"berth_stops_total", "Machines that stopped, by reason."},
    {"berth_starts_refused_total", "Starts that a cap or a circuit breaker refused."},
    {"berth_provider_errors_total", "Calls to a provider that failed."},
    {"berth_provider_retries_total", "Calls to a provider that were tried again."},
    {"berth_commits_total", "Versions that sandboxes committed, and saves that failed."},
    {"berth_http_requests_total", "Requests, by route and status."},
    {"berth_egress_decisions_total", "Lookups and connections from sandboxes, by verdict."},
});

std::string heading(std::string_view name, std::string_view help, std::string_view type) {
  return format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
}

}  // namespace

void Metrics::add(Name name, Labels labels, std::uint64_t amount) {
  std::string key;
  for (const auto& [label, value] : labels) {
    key += format("{}{}=\"{}\"", key.empty() ? '{' : ',', label, value);
  }
  series_[name][key.empty() ? key : key + '}'] += amount;
}

void Metrics::time_start(Clock::duration duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  for (std::size_t index = 0; index < start_bounds.size(); ++index) {
    if (seconds <= start_bounds[index]) ++starts_within_[index];
  }
  ++starts_;
  start_seconds_ += seconds;
}

std::string Metrics::text() const {
  std::string text;
  for (const auto& [which, series] : series_) {
    const auto& [name, help] = families.at(std::to_underlying(which));
    text += heading(name, help, name.ends_with("_total") ? "counter" : "gauge");
    for (const auto& [labels, value] : series) text += format("{}{} {}\n", name, labels, value);
  }
  constexpr std::string_view name = "berth_start_seconds";
  text += heading(name, "From room to start a machine until a command can run.", "histogram");
  for (std::size_t index = 0; index < start_bounds.size(); ++index) {
    text += format("{}_bucket{{le=\"{}\"}} {}\n", name, start_bounds[index], starts_within_[index]);
  }
  return text + format("{0}_bucket{{le=\"+Inf\"}} {1}\n{0}_sum {2}\n{0}_count {1}\n", name, starts_,
                       start_seconds_);
}

}  // namespace berth::broker
