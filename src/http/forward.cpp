#include "async/event.hpp"
#include "base/text.hpp"
#include "http/connection.hpp"
#include "http/head.hpp"
#include "http/server.hpp"

// Passes a request on to another server, and its answer back, a piece at a time.
namespace berth::http {
namespace {

// These are about one connection, or about framing, which each side of a proxy has its own of.
void remove_hop_headers(Headers& headers) {
  for (const char* name : {"Connection", "Expect", "Keep-Alive", "Proxy-Connection", "TE",
                           "Trailer", "Transfer-Encoding", "Upgrade"}) {
    remove_header(headers, name);
  }
}

Async<Result<Response>> read_final_response(Connection& upstream, bool is_for_head) {
  constexpr int most_interim_responses = 16;
  for (int count = 0; count < most_interim_responses; ++count) {
    Response response = CO_TRY(co_await upstream.read_response(is_for_head));
    if (response.status >= 200 || response.status == 101) co_return response;
  }
  co_return fail(Errc::protocol_error, "the server sends only interim responses");
}

}  // namespace

// If the server stops reading, its answer says why.
Async<Result<>> Exchange::send_upstream(Connection& upstream, Request request) {
  const std::string protocol(find_header(request.headers, "Upgrade").value_or(""));
  remove_hop_headers(request.headers);
  if (equal_ignoring_case(protocol, "websocket")) {
    request.headers.insert(request.headers.end(),
                           {{"Connection", "Upgrade"}, {"Upgrade", protocol}});
  }
  if (connection_.body_finished()) {
    ignore(co_await upstream.write(start_line(request) + header_lines(request.headers), "\r\n"));
    co_return Result<>{};
  }
  remove_header(request.headers, "Content-Length");
  Result<> sent = co_await upstream.begin_body(start_line(request) + header_lines(request.headers),
                                               connection_.body_length());
  while (sent && !connection_.body_finished()) {
    const std::string piece = CO_TRY(co_await read_some());
    sent = co_await upstream.write_body(piece);
  }
  if (sent) ignore(co_await upstream.finish_body());
  co_return Result<>{};
}

Async<Result<>> Exchange::forward(Connection& upstream, Request request,
                                  const std::function<void(Response&)>& edit) {
  const Defer end_watch([this] { connection_.watch_for_hangup({}); });
  std::optional<Result<>> sent;
  async::Event has_sent;
  const auto send = [&]() -> Async<> {
    sent = co_await send_upstream(upstream, std::move(request));
    if (*sent) connection_.watch_for_hangup([&] { upstream.close(); });
    if (!*sent) upstream.close();
    has_sent.notify();
  };
  if (connection_.body_finished()) {
    co_await send();
    co_return co_await pass_answer_back(upstream, edit, true);
  }

  // A server may answer as it reads, and would then wait for us to read as well.
  CO_TRY(co_await invite_body());
  async::spawn(send());
  const auto answered = co_await pass_answer_back(upstream, edit, false);
  if (!sent) upstream.close();
  co_await has_sent.until([&] { return sent.has_value(); });
  co_return answered || *sent ? answered : *sent;
}

Async<Result<>> Exchange::pass_answer_back(Connection& upstream,
                                           const std::function<void(Response&)>& edit,
                                           bool may_upgrade) {
  Response response = CO_TRY(co_await read_final_response(upstream, request_.method == "HEAD"));
  if (edit) edit(response);
  if (response.status == 101) {
    if (!may_upgrade) co_return fail(Errc::protocol_error, "a request with a body was upgraded");
    status_ = response.status;
    connection_.watch_for_hangup({});
    CO_TRY(
        co_await connection_.write(start_line(response) + header_lines(response.headers), "\r\n"));
    co_await async::join(connection_.release_stream(), upstream.release_stream());
    co_return Result<>{};
  }

  remove_hop_headers(response.headers);
  remove_header(response.headers, "Date");
  is_last_ = !upstream.keep_alive();
  if (upstream.body_finished()) {
    CO_TRY(co_await connection_.write(start_response(response), "\r\n"));
    finished_ = true;
    co_return Result<>{};
  }
  remove_header(response.headers, "Content-Length");
  CO_TRY(co_await begin(response, upstream.body_length()));
  while (!upstream.body_finished()) {
    const std::string piece = CO_TRY(co_await upstream.read_some());
    CO_TRY(co_await write(piece));
  }
  co_return co_await finish();
}

}  // namespace berth::http
