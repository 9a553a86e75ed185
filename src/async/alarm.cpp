#include "async/alarm.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include "async/async.hpp"

namespace berth::async {

struct Alarm::State {
  boost::asio::steady_timer timer;
  std::function<void()> handler;
};

Alarm::Alarm(Milliseconds delay, std::function<void()> handler)
    : state_(new State{boost::asio::steady_timer(loop(), delay), std::move(handler)}) {
  state_->timer.async_wait([weak = std::weak_ptr(state_)](const boost::system::error_code&) {
    if (const auto state = weak.lock()) state->handler();
  });
}

}  // namespace berth::async
