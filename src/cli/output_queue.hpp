#pragma once

#include <unistd.h>

#include <deque>
#include <string>

#include "async/event.hpp"
#include "cli/standard_stream.hpp"

namespace berth::cli {

// A command's output on its way to berth's own, in the order in which it came.
class OutputQueue {
 public:
  // `changed` is notified whenever the queue grows or shrinks.
  explicit OutputQueue(async::Event& changed) : changed_(changed) {}

  // The first byte of `message` is 1 for standard output, or 2 for standard error.
  void push(std::string message);

  [[nodiscard]] std::size_t bytes_waiting() const { return bytes_waiting_; }

  // Writes what is pushed, until a write fails.
  Async<Error> write_all();

 private:
  async::Event& changed_;
  std::deque<std::string> messages_;
  std::size_t bytes_waiting_ = 0;
  StandardStream output_{STDOUT_FILENO};
  StandardStream errors_{STDERR_FILENO};
};

}  // namespace berth::cli
