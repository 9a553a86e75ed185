#pragma once

#include <cstdint>
#include <list>

#include "async/event.hpp"

namespace berth::broker {

struct Caps {
  std::size_t running = 8192;  // Paused machines count, since they hold their memory.
  std::size_t starting = 64;
  std::size_t queued = 1024;
  Milliseconds queue_timeout = Seconds(30);
};

// Keeps the machines that are running or starting within their caps. Starts wait in order.
class Gate {
 public:
  // One sandbox's share of the counts.
  struct Place {
    bool is_running = false;
    bool is_starting = false;
  };

  explicit Gate(Caps caps) : caps_(caps) {}

  // Fails with `busy` if the queue is full, or the wait too long.
  Async<Result<>> enter(Place& place);

  // Never waits: a machine that is found running is counted even past the cap.
  void move(Place& place, Place to);

  [[nodiscard]] std::size_t queued() const { return queue_.size(); }

 private:
  [[nodiscard]] bool has_room(const Place& place) const;
  [[nodiscard]] Failure refusal() const;

  Caps caps_;
  std::size_t running_ = 0;
  std::size_t starting_ = 0;
  std::list<async::Event> queue_;
};

}  // namespace berth::broker
