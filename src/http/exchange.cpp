#include "base/text.hpp"
#include "http/connection.hpp"
#include "http/head.hpp"
#include "http/server.hpp"

namespace berth::http {

Exchange::Exchange(Connection& connection, Request request)
    : connection_(connection), request_(std::move(request)) {}

int Exchange::socket() const {
  return connection_.socket();
}

Milliseconds Exchange::stall_timeout() const {
  return connection_.stall_timeout().value_or(Milliseconds(0));
}

// A client that sent "Expect: 100-continue" holds its body back until it is wanted.
Async<Result<>> Exchange::invite_body() {
  if (std::exchange(invited_, true) || request_.is_http_1_0 ||
      !find_header(request_.headers, "Expect")) {
    co_return Result<>{};
  }
  co_return co_await connection_.write("HTTP/1.1 100 Continue\r\n\r\n");
}

BodyLength Exchange::body_length() const {
  return connection_.body_length();
}

Async<Result<std::string>> Exchange::read_some() {
  CO_TRY(co_await invite_body());
  co_return co_await connection_.read_some();
}

Async<Result<std::string>> Exchange::read_body(std::size_t limit) {
  if (connection_.body_length().value_or(0) <= limit) CO_TRY(co_await invite_body());
  co_return co_await connection_.read_body(limit);
}

Defer<std::function<void()>> Exchange::on_hangup(std::function<void()> handler) {
  connection_.watch_for_hangup(std::move(handler));
  return Defer<std::function<void()>>([this] { connection_.watch_for_hangup({}); });
}

void Exchange::impose_header(std::string name, std::string value) {
  imposed_.emplace_back(std::move(name), std::move(value));
}

std::string Exchange::start_response(Response response) {
  for (const auto& [name, value] : imposed_) set_header(response.headers, name, value);
  status_ = response.status;
  reusable_ =
      connection_.keep_alive() && connection_.body_finished() && !request_.is_http_1_0 && !is_last_;
  return start_line(response) + date_line() + header_lines(response.headers) +
         (reusable_ ? "" : "Connection: close\r\n");
}

Async<Result<>> Exchange::respond(const Response& response, std::string_view body) {
  const std::string head =
      start_response(response) + (response.status == 204 ? "\r\n" : end_of_head(body.size()));
  CO_TRY(co_await connection_.write(head, request_.method == "HEAD" ? "" : body));
  finished_ = true;
  co_return Result<>{};
}

Async<Result<>> Exchange::begin(const Response& response, BodyLength length) {
  const std::string head = start_response(response);
  if (!length && request_.is_http_1_0) co_return co_await connection_.write(head, "\r\n");
  co_return co_await connection_.begin_body(head, length);
}

Async<Result<>> Exchange::write(std::string_view bytes) {
  return connection_.write_body(bytes);
}

Async<Result<>> Exchange::finish() {
  CO_TRY(co_await connection_.finish_body());
  finished_ = true;
  co_return Result<>{};
}

Async<Result<std::unique_ptr<WebSocket>>> Exchange::upgrade() {
  const auto header = [this](const char* name) {
    return find_header(request_.headers, name).value_or("");
  };
  if (!equal_ignoring_case(header("Upgrade"), "websocket") || header("Sec-WebSocket-Key").empty() ||
      header("Sec-WebSocket-Version") != "13") {
    co_return fail(Errc::invalid_request,
                   "this route is a WebSocket; connect with a WebSocket client");
  }
  status_ = 101;
  co_return co_await WebSocket::accept(connection_.release(), request_);
}

}  // namespace berth::http
