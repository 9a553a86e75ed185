#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "async/event.hpp"
#include "base/fd.hpp"
#include "http/client.hpp"
#include "provider/answers.hpp"

// Docker's Engine API, on a Unix socket.
namespace berth::provider::docker {

inline constexpr Seconds usual_patience{120};
inline constexpr Seconds bulk_patience{3600};  // For calls that move a whole image.

// Unless it is destroyed in time, shuts the socket down, which fails whatever waits on it.
class Watchdog {
 public:
  Watchdog(int socket, Seconds patience);

  // Puts a failure down to the time, if that has run out.
  [[nodiscard]] Failure explain(const Error& error) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// One request and its answer, on a connection of their own.
class Exchange {
 public:
  Exchange(UniqueFd socket, std::string prefix, Seconds patience);

  Async<Result<>> send(std::string_view method, std::string_view path,
                       const json::Value& body = {});

  // In place of `send`, for a body that is a tar stream.
  Async<Result<>> begin(std::string_view method, std::string_view path);
  Async<Result<>> write(std::string_view bytes);
  Async<Result<>> finish();

  // Fails whatever is under way.
  void abort() const;

  // The engine's refusal is an error with its message: 404 is `not_found`, and 409 is `conflict`.
  Async<Result<http::Response>> receive();
  Async<Result<std::string>> read_some();
  Async<Result<std::string>> read_body();

  // Ends a tar stream, given how writing it went, and finds any failure in the engine's reports.
  Async<Result<>> conclude(const Result<>& written);

 private:
  template <typename T>
  Result<T> explained(Result<T> result) const;

  int socket_;
  Watchdog watchdog_;
  http::Client client_;
  std::string prefix_;
};

class Engine {
 public:
  explicit Engine(std::string socket_path) : socket_path_(std::move(socket_path)) {}

  [[nodiscard]] const std::string& socket_path() const { return socket_path_; }

  // Whether it has answered, and no connection has failed since.
  [[nodiscard]] bool is_known() const { return !version_.empty(); }

  // Agrees on a version of the API, unless that is done, and returns it.
  Async<Result<std::string>> greet();

  Result<UniqueFd> connect();
  Async<Result<std::unique_ptr<Exchange>>> open(Seconds patience = usual_patience);

  // The answer is null if it has no body.
  Async<Result<json::Value>> call(std::string method, std::string path, json::Value body = {},
                                  Seconds patience = usual_patience);
  Async<Result<json::Value>> get(std::string path) { return call("GET", std::move(path)); }

  // Succeeds if there is no such thing.
  Async<Result<>> remove(std::string path);

  async::Mutex pruning;  // The engine refuses a second prune while one runs.

 private:
  std::string socket_path_;
  std::string version_;
};

// Kills it if need be, and returns when it is gone. Succeeds if there is none.
Async<Result<>> remove_container(Engine& engine, const std::string& name);

// A query that keeps only what has this value for that key.
std::string filter(std::string_view key, std::string_view value);

}  // namespace berth::provider::docker
