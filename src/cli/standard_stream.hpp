#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "async/descriptor.hpp"

namespace berth::cli {

// Standard input, output or error, used without stalling the event loop. Other processes share
// these open files, so they must not be made non-blocking. Instead a pipe is opened a second time,
// a file is simply used, and only what is left, such as a terminal, costs a thread.
class StandardStream {
 public:
  explicit StandardStream(int fd) : fd_(fd) {}

  // 0 is the end.
  Async<Result<std::size_t>> read_some(std::span<char> buffer);

  // Fails with `disconnected` if the reader has gone.
  Async<Result<>> write(std::string_view bytes);

 private:
  enum class Way : std::uint8_t { unknown, own_pipe, direct, thread };

  Way way();
  Way choose_way();
  void note_traffic(std::size_t bytes);

  int fd_;
  Way way_ = Way::unknown;
  std::optional<async::Descriptor> pipe_;
  bool widened_ = false;
};

}  // namespace berth::cli
