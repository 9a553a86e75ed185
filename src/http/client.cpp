#include "http/client.hpp"

#include "http/connection.hpp"
#include "http/head.hpp"

namespace berth::http {

Client::Client(UniqueFd socket) {
  tune_for_streaming(socket.get());
  connection_ = std::make_unique<Connection>(std::move(socket), std::nullopt);
}

Client::~Client() = default;

Async<Result<>> Client::send(const Request& request, std::string_view body) {
  co_return co_await connection_->write(
      start_line(request) + header_lines(request.headers) + end_of_head(body.size()), body);
}

Async<Result<>> Client::begin(const Request& request, BodyLength length) {
  return connection_->begin_body(start_line(request) + header_lines(request.headers), length);
}

Async<Result<>> Client::write(std::string_view bytes) {
  return connection_->write_body(bytes);
}

Async<Result<>> Client::finish() {
  return connection_->finish_body();
}

Async<Result<Response>> Client::receive() {
  return connection_->read_response();
}

Async<Result<std::string>> Client::read_some() {
  return connection_->read_some();
}

Async<Result<std::string>> Client::read_body(std::size_t limit) {
  return connection_->read_body(limit);
}

Async<Result<Upgrade>> Client::upgrade(const Request& request) {
  return WebSocket::connect(connection_->release(), request);
}

}  // namespace berth::http
