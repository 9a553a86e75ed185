#include "cli/output_queue.hpp"

namespace berth::cli {

void OutputQueue::push(std::string message) {
  if (message.size() <= 1) return;
  bytes_waiting_ += message.size();
  messages_.push_back(std::move(message));
  changed_.notify();
}

Async<Error> OutputQueue::write_all() {
  for (;;) {
    co_await changed_.until([this] { return !messages_.empty(); });
    const std::string_view message = messages_.front();
    StandardStream& stream = message.front() == STDERR_FILENO ? errors_ : output_;
    const auto written = co_await stream.write(message.substr(1));
    if (!written) co_return written.error();
    bytes_waiting_ -= message.size();
    messages_.pop_front();
    changed_.notify();
  }
}

}  // namespace berth::cli
