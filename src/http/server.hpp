#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "async/descriptor.hpp"
#include "base/defer.hpp"
#include "base/fd.hpp"
#include "http/message.hpp"
#include "http/websocket.hpp"

namespace berth::http {

class Connection;

// One request and its response.
class Exchange {
 public:
  Exchange(Connection& connection, Request request);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  [[nodiscard]] const Request& request() const { return request_; }

  // What the client says that it will send, so that too much can be refused unread.
  [[nodiscard]] BodyLength body_length() const;

  // The next piece of the body; empty at its end.
  Async<Result<std::string>> read_some();
  Async<Result<std::string>> read_body(std::size_t limit);

  // Calls `handler` if the client goes away while the result is held, unless it sends more first.
  [[nodiscard]] Defer<std::function<void()>> on_hangup(std::function<void()> handler);

  [[nodiscard]] Milliseconds stall_timeout() const;

  // For whatever response comes, in place of its own header of that name.
  void impose_header(std::string name, std::string value);

  Async<Result<>> respond(const Response& response, std::string_view body = {});

  // A streamed response. One that is begun and not finished ends with the connection, so that the
  // client cannot take it for whole.
  Async<Result<>> begin(const Response& response, BodyLength length);
  Async<Result<>> write(std::string_view bytes);
  Async<Result<>> finish();

  Async<Result<std::unique_ptr<WebSocket>>> upgrade();

  // Sends `request` with this one's body to another server, and its answer, after `edit`, back to
  // the client. Holds nothing back, and carries a WebSocket to its end.
  Async<Result<>> forward(Connection& upstream, Request request,
                          const std::function<void(Response&)>& edit = {});

  [[nodiscard]] int socket() const;

  // 0 until the response has begun.
  [[nodiscard]] int status() const { return status_; }

  // Whether the connection can carry another request.
  [[nodiscard]] bool reusable() const { return reusable_ && finished_; }

 private:
  Async<Result<>> invite_body();
  Async<Result<>> send_upstream(Connection& upstream, Request request);
  Async<Result<>> pass_answer_back(Connection& upstream, const std::function<void(Response&)>& edit,
                                   bool may_upgrade);
  std::string start_response(Response response);

  Connection& connection_;
  Request request_;
  Headers imposed_;
  int status_ = 0;
  bool invited_ = false;
  bool is_last_ = false;
  bool reusable_ = false;
  bool finished_ = false;
};

struct Service {
  std::function<Async<>(Exchange&)> handle;

  // Answers a request that could not be read, or that there is no room for.
  std::function<Async<>(Exchange&, Error)> refuse;

  // If set, gives the socket to use in place of one that was accepted.
  std::function<Result<UniqueFd>(UniqueFd)> unwrap;

  // How long a client may take over a request's header, or stall in the middle of a body.
  Milliseconds header_timeout{};
  Milliseconds stall_timeout{};
  std::size_t max_connections = 0;
};

// Accepts connections until `listener` is closed. Those that are open are served on.
Async<> serve(async::Descriptor& listener, Service service);

}  // namespace berth::http
