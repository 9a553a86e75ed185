#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "async/async.hpp"

namespace berth::http {

class Connection;

inline constexpr std::size_t max_websocket_message = 16 * mib;

// One coroutine may read while any number write; their messages go out whole, one at a time. The
// socket must outlive them all.
class WebSocket {
 public:
  struct Message {
    bool binary = false;
    std::string bytes;
  };

  struct State;
  explicit WebSocket(std::unique_ptr<State> state);
  ~WebSocket();

  // Fails with `disconnected` once the peer has closed or gone.
  Async<Result<Message>> read();

  Async<Result<>> write_text(std::string_view text);

  // Sends both parts as one message.
  Async<Result<>> write_binary(std::string_view first, std::string_view second = {});

  // Says goodbye, and waits a few seconds at most for the answer.
  Async<> close();

  // Drops the connection, failing whatever is under way.
  void abort();

 private:
  std::unique_ptr<State> state_;
};

}  // namespace berth::http
