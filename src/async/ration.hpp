#pragma once

#include <memory>

#include "async/event.hpp"

// Two ways to keep one user of something from taking it all.
namespace berth::async {

// Lets so many coroutines through at a time. It must outlive their places.
class Semaphore {
 public:
  explicit Semaphore(int places) : places_(places) {}

  // The place is held for as long as the result is.
  Async<std::shared_ptr<void>> enter();

 private:
  int places_;
  Event vacated_;
};

// Slows callers to one step in each `interval`, after a burst.
class Pace {
 public:
  Pace(Clock::duration interval, int burst) : interval_(interval), credit_(interval * burst) {}

  Async<> take(std::size_t steps = 1);

 private:
  Clock::duration interval_;
  Clock::duration credit_;
  Clock::time_point paid_up_to_;
};

}  // namespace berth::async
