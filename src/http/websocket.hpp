#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "async/stream.hpp"
#include "base/fd.hpp"
#include "http/message.hpp"

namespace berth::http {

class WebSocket;

// Either `socket` is set, or the server answered with `refusal` and `body` instead.
struct Upgrade {
  std::unique_ptr<WebSocket> socket;
  Response refusal;
  std::string body;
};

inline constexpr std::size_t max_websocket_message = 16 * mib;

// One coroutine may read while any number write; their messages go out whole, one at a time. The
// socket must outlive them all.
class WebSocket {
 public:
  struct Message {
    bool binary = false;
    std::string bytes;
  };

  // The two sides of the opening handshake.
  static Async<Result<std::unique_ptr<WebSocket>>> accept(UniqueFd socket, const Request& request);
  static Async<Result<Upgrade>> connect(UniqueFd socket, const Request& request);

  explicit WebSocket(UniqueFd socket);
  ~WebSocket();

  // From now on a silent peer is pinged, and dropped if that long goes by without a word from it.
  void drop_after(Milliseconds silence);

  // Fails with `disconnected` once the peer has closed or gone.
  Async<Result<Message>> read();

  Async<Result<>> write_text(std::string_view text);

  // Sends both parts as one message.
  Async<Result<>> write_binary(std::string_view first, std::string_view second = {});

  // Says goodbye, and waits a limited time for the answer.
  Async<> close();

  // Drops the connection, failing whatever is under way.
  void abort();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Carries a stream's bytes in binary messages. The text message "eof" ends one direction.
Async<> join(WebSocket& socket, async::SharedStream stream, std::function<void()> on_traffic = {});

}  // namespace berth::http
