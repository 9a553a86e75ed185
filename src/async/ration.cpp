#include "async/ration.hpp"

#include <algorithm>

namespace berth::async {

Async<std::shared_ptr<void>> Semaphore::enter() {
  co_await vacated_.until([this] { return places_ > 0; });
  --places_;
  const auto leave = [this](void* /*nothing*/) {
    ++places_;
    vacated_.notify();
  };
  co_return std::shared_ptr<void>(nullptr, leave);
}

Async<> Pace::take(std::size_t steps) {
  const auto now = Clock::now();
  paid_up_to_ = std::max(paid_up_to_, now - credit_) + (interval_ * steps);
  if (paid_up_to_ > now) co_await sleep(std::chrono::ceil<Milliseconds>(paid_up_to_ - now));
}

}  // namespace berth::async
