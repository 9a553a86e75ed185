#include "guest/poll_set.hpp"

#include <algorithm>

namespace berth::guest {

void PollSet::watch(int fd, short events, std::function<void()> handler) {
  if (fd < 0) return;
  entries_.push_back({.fd = fd, .events = events});
  handlers_.push_back(std::move(handler));
}

void PollSet::wake_at(Clock::time_point when) {
  wake_ = std::min(wake_, when);
}

void PollSet::wait() {
  int timeout_ms = -1;
  if (wake_ != Clock::time_point::max()) {
    const auto left = std::chrono::ceil<Milliseconds>(wake_ - Clock::now());
    timeout_ms =
        static_cast<int>(std::clamp<Milliseconds>(left, {}, std::chrono::hours(1)).count());
  }
  if (::poll(entries_.data(), entries_.size(), timeout_ms) <= 0) return;
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    if (entries_[index].revents != 0) handlers_[index]();
  }
}

}  // namespace berth::guest
