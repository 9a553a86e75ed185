#pragma once

#include <poll.h>

#include <functional>
#include <vector>

#include "base/units.hpp"

namespace berth::guest {

// What one turn of the guest's loop waits for. It is filled anew each turn, so there is no
// registration to fall out of step with the state.
class PollSet {
 public:
  // A negative `fd` is passed over. An earlier handler of the turn may have closed the descriptor.
  void watch(int fd, short events, std::function<void()> handler);
  void wake_at(Clock::time_point when);

  // Sleeps until something is due, and runs the handlers of the descriptors that are ready.
  void wait();

 private:
  std::vector<pollfd> entries_;
  std::vector<std::function<void()>> handlers_;
  Clock::time_point wake_ = Clock::time_point::max();
};

}  // namespace berth::guest
