#include <algorithm>

#include "lifecycle/lifecycle.hpp"

namespace berth::lifecycle {
namespace {

constexpr Time minute = 60'000;
constexpr Time usual_idle = 30 * minute;
constexpr int pulses_until_dead = 3;

// How long before the end of a period to begin saving.
Time lead_for(Time period) {
  return std::min(period / 10, 5 * minute);
}

}  // namespace

void Lifecycle::begin_use(Time now) {
  ++uses_;
  record_.is_in_use = true;
  record_.last_active = now;
}

void Lifecycle::end_use(Time now) {
  record_.is_in_use = --uses_ > 0;
  record_.last_active = now;
}

Time Lifecycle::idle_timeout() const {
  return terms_.idle.value_or(traits_.default_idle.value_or(usual_idle));
}

// A paused machine was meant to keep its processes, so it is never idle.
Time Lifecycle::idle_deadline(Time now) const {
  const Time timeout = idle_timeout();
  if (record_.state != State::running || timeout == 0) return never;
  return (uses_ > 0 ? now : record_.last_active) + timeout;
}

Time Lifecycle::expiry() const {
  if (!is_awake()) return never;
  Time run = terms_.lifetime.value_or(never);
  if (const auto cap = traits_.max_lifetime) run = std::min(run, *cap - lead_for(*cap));
  return run == never ? never : record_.started + run;
}

// So that the files are saved by the expiry, and the commit that follows it is small.
Time Lifecycle::early_commit_time() const {
  const Time end = expiry();
  if (end == never || has_committed_early_ || !is_connected_) return never;
  return end - lead_for(end - record_.started);
}

bool Lifecycle::needs_settling() const {
  const bool has_litter = record_.is_discarded && presence_ != Presence::none;
  const bool is_unfinished =
      record_.state == State::stopping || (record_.state == State::failed && is_live());
  return presence_ == Presence::unknown || !is_settled_ || loss_ || has_litter || is_unfinished;
}

std::optional<Order> Lifecycle::due(Time now) const {
  if (record_.is_removing || now < next_try_) return std::nullopt;
  if (needs_settling()) return Order{Goal::reconcile};
  if (now >= expiry()) return Order{Goal::stop, StopReason::lifetime};
  if (now >= idle_deadline(now)) return Order{Goal::stop, StopReason::idle};
  if (now >= early_commit_time()) return Order{Goal::commit};
  return std::nullopt;
}

Time Lifecycle::next_due(Time now) const {
  if (record_.is_removing) return never;
  const Time soonest =
      needs_settling() ? now : std::min({expiry(), idle_deadline(now), early_commit_time()});
  return std::max(soonest, next_try_);
}

// Questions are counted rather than time, so a broker that was itself suspended blames no guest.
Lifecycle::Pulse Lifecycle::pulse(Time now) {
  const Time interval = terms_.heartbeat_interval;
  const bool clock_went_back = now + interval < next_pulse_;
  if (!is_connected_ || (now < next_pulse_ && !clock_went_back)) return Pulse::none;
  next_pulse_ = now + interval;
  if (++unanswered_pulses_ < pulses_until_dead) return Pulse::ask;
  note_loss(StopReason::heartbeat);
  return Pulse::dead;
}

}  // namespace berth::lifecycle
