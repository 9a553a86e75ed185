#include "broker/gate.hpp"

#include "base/defer.hpp"

namespace berth::broker {

bool Gate::has_room(const Place& place) const {
  return (place.is_running || running_ < caps_.running) && starting_ < caps_.starting;
}

Failure Gate::refusal() const {
  if (running_ >= caps_.running) {
    return fail(Errc::busy,
                "the broker is running its limit of {} machines (lifecycle.max_running); stop or "
                "remove some sandboxes, or try again later",
                caps_.running);
  }
  return fail(Errc::busy,
              "the broker is starting its limit of {} machines (lifecycle.max_starting), and {} "
              "more are waiting; try again shortly",
              caps_.starting, queue_.size());
}

Async<Result<>> Gate::enter(Place& place) {
  if (!queue_.empty() || !has_room(place)) {
    if (queue_.size() >= caps_.queued) co_return refusal();
    const auto turn = queue_.emplace(queue_.end());
    const Defer leave([&] {
      queue_.erase(turn);
      if (!queue_.empty()) queue_.front().notify();
    });
    const auto may_go = [&] { return turn == queue_.begin() && has_room(place); };
    if (!co_await turn->until(may_go, Clock::now() + caps_.queue_timeout)) co_return refusal();
  }
  move(place, {.is_running = true, .is_starting = true});
  co_return Result<>{};
}

void Gate::move(Place& place, Place to) {
  running_ = running_ - place.is_running + to.is_running;
  starting_ = starting_ - place.is_starting + to.is_starting;
  place = to;
  if (!queue_.empty()) queue_.front().notify();
}

}  // namespace berth::broker
