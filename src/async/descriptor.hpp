#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "async/async.hpp"
#include "base/fd.hpp"

namespace berth::async {

// A socket or pipe on the event loop. One read and one write may be under way at a time.
class Descriptor {
 public:
  explicit Descriptor(UniqueFd fd);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const;

  // The end of the stream is the error `disconnected`.
  Async<Result<std::size_t>> read_some(std::span<char> buffer);

  // Writes all of both parts, calling `on_progress` whenever the peer has taken some.
  Async<Result<>> write(std::string_view first, std::string_view second = {},
                        std::function<void()> on_progress = {});

  // May return when there is nothing to read after all.
  Async<Result<>> wait_readable();
  Async<Result<>> wait_writable();

  // Calls `handler` once: with true when there may be something to read, or false if cancelled.
  void when_readable(std::function<void(bool)> handler);

  // Each of these fails whatever is under way.
  void cancel();
  void close();
  UniqueFd release();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace berth::async
