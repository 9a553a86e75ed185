#pragma once

#include <list>

#include "async/async.hpp"

namespace berth::async {

inline constexpr Clock::time_point never = Clock::time_point::max();

// A condition variable for coroutines. It must outlive those that wait on it.
class Event {
 public:
  Event() = default;
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  // Wakes all that are waiting now. They resume on the loop's next turn.
  void notify();

  // Waits for the next `notify`, or the deadline.
  Async<> wait(Clock::time_point deadline = never);

  // Waits until `holds()`, and says whether that came before the deadline.
  template <typename Condition>
  Async<bool> until(Condition holds, Clock::time_point deadline = never) {
    while (!holds()) {
      if (Clock::now() >= deadline) co_return false;
      co_await wait(deadline);
    }
    co_return true;
  }

 private:
  struct Waiter;
  std::list<Waiter*> waiters_;
};

// Lets one coroutine at a time through.
class Mutex {
 public:
  class Guard {
   public:
    explicit Guard(Mutex& mutex) : mutex_(&mutex) { mutex.held_ = true; }
    Guard(Guard&& other) noexcept : mutex_(std::exchange(other.mutex_, nullptr)) {}
    Guard& operator=(Guard&&) = delete;
    ~Guard();

   private:
    Mutex* mutex_;
  };

  Async<Guard> lock();

 private:
  bool held_ = false;
  Event released_;
};

}  // namespace berth::async
