#pragma once

#include <functional>
#include <memory>

#include "base/units.hpp"

namespace berth::async {

// Calls `handler` after `delay`, unless it has been destroyed by then.
class Alarm {
 public:
  Alarm(Milliseconds delay, std::function<void()> handler);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace berth::async
