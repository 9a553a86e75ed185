#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace berth::broker {

// Counts since this broker started. Label values come from fixed sets, never from a request.
class Metrics {
 public:
  enum class Name : std::uint8_t {
    sandboxes,
    starts_queued,
    breakers_open,
    pool_machines,
    cached_bytes,
    pool_starts,
    wakes,
    stops,
    starts_refused,
    provider_errors,
    provider_retries,
    commits,
    requests,
    egress_decisions,
  };
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  void add(Name name, Labels labels = {}, std::uint64_t amount = 1);
  void time_start(Clock::duration duration);

  // In Prometheus's text format.
  [[nodiscard]] std::string text() const;

 private:
  static constexpr std::array start_bounds{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0};

  std::map<Name, std::map<std::string, std::uint64_t>> series_;
  std::array<std::uint64_t, start_bounds.size()> starts_within_{};
  std::uint64_t starts_ = 0;
  double start_seconds_ = 0;
};

}  // namespace berth::broker
