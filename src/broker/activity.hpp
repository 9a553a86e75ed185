#pragma once

#include <functional>
#include <memory>

namespace berth::broker {

// A piece of work's hold on its sandbox's idle timer.
struct Activity {
  std::shared_ptr<void> hold;   // If set, the sandbox is not idle for as long as this lives.
  std::function<void()> renew;  // If set, starts the idle time again.
};

}  // namespace berth::broker
