#include "async/event.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "base/defer.hpp"

namespace berth::async {

struct Event::Waiter {
  boost::asio::steady_timer timer;
};

void Event::notify() {
  for (Waiter* waiter : waiters_) waiter->timer.cancel();
}

Async<> Event::wait(Clock::time_point deadline) {
  Waiter waiter{.timer{loop(), deadline}};
  const auto entry = waiters_.insert(waiters_.end(), &waiter);
  const Defer leave([&] { waiters_.erase(entry); });
  boost::system::error_code cancelled;
  co_await waiter.timer.async_wait(
      boost::asio::redirect_error(boost::asio::use_awaitable, cancelled));
}

Mutex::Guard::~Guard() {
  if (mutex_ == nullptr) return;
  mutex_->held_ = false;
  mutex_->released_.notify();
}

Async<Mutex::Guard> Mutex::lock() {
  while (held_) co_await released_.wait();
  co_return Guard(*this);
}

}  // namespace berth::async
