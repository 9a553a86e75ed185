#pragma once

#include <utility>

namespace berth {

// Runs an action when the scope ends.
template <typename Action>
class Defer {
 public:
  explicit Defer(Action action) : action_(std::move(action)) {}
  Defer(const Defer&) = delete;
  Defer& operator=(const Defer&) = delete;
  ~Defer() { action_(); }

 private:
  Action action_;
};

}  // namespace berth
