#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "async/async.hpp"
#include "base/fd.hpp"
#include "http/message.hpp"
#include "http/tcp.hpp"
#include "http/websocket.hpp"

namespace berth::http {

class Connection;

// HTTP/1.1 on one connected socket, a request at a time. The caller supplies the Host header.
// Nothing here times out.
class Client {
 public:
  explicit Client(UniqueFd socket);
  ~Client();

  Async<Result<>> send(const Request& request, std::string_view body = {});

  // A request with a streamed body. If a write fails, the server may have answered early:
  // `receive` can still tell why.
  Async<Result<>> begin(const Request& request, BodyLength length);
  Async<Result<>> write(std::string_view bytes);
  Async<Result<>> finish();

  Async<Result<Response>> receive();

  // The next piece of the response's body; empty at its end. One that is cut short is an error.
  Async<Result<std::string>> read_some();
  Async<Result<std::string>> read_body(std::size_t limit);

  // Uses the client up, whatever the answer.
  Async<Result<Upgrade>> upgrade(const Request& request);

 private:
  std::unique_ptr<Connection> connection_;
};

}  // namespace berth::http
