#include "lifecycle/record.hpp"

#include <array>
#include <utility>

#include "base/text.hpp"

namespace berth::lifecycle {
namespace {

constexpr auto state_names = std::to_array<std::string_view>(
    {"created", "starting", "running", "paused", "stopping", "stopped", "failed"});

constexpr auto reason_names =
    std::to_array<std::string_view>({"none", "requested", "idle", "lifetime", "heartbeat",
                                     "machine_lost", "failed_start", "snapshot", "evicted"});

}  // namespace

std::string_view name_of(State state) {
  return state_names.at(std::to_underlying(state));
}

std::string_view name_of(StopReason reason) {
  return reason_names.at(std::to_underlying(reason));
}

std::optional<State> parse_state(std::string_view name) {
  return parse_enum<State>(state_names, name);
}

std::optional<StopReason> parse_stop_reason(std::string_view name) {
  return parse_enum<StopReason>(reason_names, name);
}

}  // namespace berth::lifecycle
