#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "broker/sandbox.hpp"
#include "broker/task.hpp"
#include "http/websocket.hpp"
#include "json/json.hpp"

namespace berth::api {

// Joins a WebSocket to a command. Output, input and control each flow on their own, so a command
// that is not reading its input can still be sent a signal.
class Relay {
 public:
  explicit Relay(std::unique_ptr<http::WebSocket> socket) : socket_(std::move(socket)) {}

  Async<Result<std::string>> read_first(Milliseconds patience);

  // Sends `fields` as a text message of that type.
  Async<Result<>> tell(std::string_view type, json::Object fields);

  // Tells the client, without waiting, of something that a person should hear.
  void note(std::string text);

  // Until `carry`, tells the client each second which hook it is waiting for. That is also how it
  // is found to have gone, and `on_gone` is then awaited.
  void report_hooks(const broker::Sandbox& sandbox, std::function<Async<>()> on_gone);

  // Until the command has ended or the client has gone. The task and its sandbox must last until
  // `close` returns.
  Async<Result<wire::Outcome>> carry(broker::Task& task, broker::Sandbox& sandbox);

  // Must be awaited before the relay goes.
  Async<> close();

 private:
  struct Input {
    std::string bytes;
    bool close = false;
  };

  void run_beside(Async<> activity);
  Async<> abort_if_silent(Milliseconds patience);
  Async<> send_note(std::string text);
  Async<> send_waiting(const broker::Sandbox& sandbox, std::function<Async<>()> on_gone);
  Async<> receive();
  Async<> feed();
  Async<> acknowledge();
  Async<Result<>> obey(std::string_view text);
  [[nodiscard]] bool window_is_full() const;
  void enqueue(std::string bytes);

  std::unique_ptr<http::WebSocket> socket_;
  broker::Task* task_ = nullptr;
  broker::Sandbox* sandbox_ = nullptr;
  std::deque<Input> inputs_;
  std::uint64_t received_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::deque<std::pair<broker::Call, std::size_t>> writes_;  // With the size of each.
  std::optional<Error> client_error_;
  bool has_spoken_ = false;
  bool closing_ = false;
  int activities_ = 0;
  async::Event changed_;
};

}  // namespace berth::api
