#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "async/stream.hpp"
#include "base/fd.hpp"
#include "http/message.hpp"

namespace berth::http {

inline constexpr std::size_t max_head_bytes = 64 * kib;

// Reads and writes HTTP/1.1 messages on a socket, for the server and the client alike.
class Connection {
 public:
  // A read or write that makes no progress for `stall_timeout` fails with `timeout`.
  Connection(UniqueFd socket, std::optional<Milliseconds> stall_timeout);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Fails with `disconnected` if the peer closes, or the deadline passes, before a request begins.
  Async<Result<Request>> read_request(Clock::time_point deadline);
  Async<Result<Response>> read_response(bool is_for_head = false);

  // Of the message whose head was read last.
  Async<Result<std::string>> read_some();
  Async<Result<std::string>> read_body(std::size_t limit);
  [[nodiscard]] BodyLength body_length() const;
  [[nodiscard]] bool body_finished() const;
  [[nodiscard]] bool keep_alive() const;

  [[nodiscard]] std::optional<Milliseconds> stall_timeout() const;

  Async<Result<>> write(std::string_view first, std::string_view second = {});

  // Sends `head`, completed with the framing that the next two calls then apply.
  Async<Result<>> begin_body(std::string head, BodyLength length);
  Async<Result<>> write_body(std::string_view bytes);
  Async<Result<>> finish_body();

  // Calls `handler` if the peer closes. An empty handler ends the watch.
  void watch_for_hangup(std::function<void()> handler);

  // Closing a socket with unread input resets it, which can destroy a response on its way. This
  // ends the output, and discards input for a moment first.
  Async<> close_gently();

  // Fails whatever is under way.
  void close();

  [[nodiscard]] int socket() const;

  // Gives up the socket, for another protocol. Only the stream has what was read too far.
  UniqueFd release();
  async::SharedStream release_stream();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace berth::http
