#include "http/connection.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <limits>

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>

#include "async/descriptor.hpp"
#include "async/event.hpp"
#include "base/text.hpp"
#include "http/head.hpp"

namespace berth::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;

constexpr std::size_t head_read_size = 8 * kib;
constexpr std::size_t body_read_size = 256 * kib;

// What has been parsed of one message.
struct Incoming {
  Request request;
  Response response;
  Headers headers;
  std::string body;  // Decoded, and not yet taken.
};

template <bool IsRequest>
class Parser final : public beast::http::basic_parser<IsRequest> {
 public:
  explicit Parser(Incoming& message) : message_(message) {
    this->header_limit(max_head_bytes);
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
  }

 private:
  using Text = beast::string_view;

  void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int version,
                       error_code& /*error*/) override {
    message_.request = {.method = method, .target = target, .is_http_1_0 = version == 10};
  }
  void on_response_impl(int status, Text /*reason*/, int /*version*/,
                        error_code& /*error*/) override {
    message_.response.status = status;
  }
  void on_field_impl(beast::http::field /*field*/, Text name, Text value,
                     error_code& /*error*/) override {
    message_.headers.emplace_back(name, value);
  }
  std::size_t on_body_impl(Text bytes, error_code& /*error*/) override {
    message_.body += std::string_view(bytes);
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }
  void on_header_impl(error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  Incoming& message_;
};

}  // namespace

struct Connection::State : std::enable_shared_from_this<State> {
  State(UniqueFd fd, std::optional<Milliseconds> stall)
      : socket(std::move(fd)), stall_timeout(stall) {}

  [[nodiscard]] Clock::time_point stall_deadline() const {
    return stall_timeout ? Clock::now() + *stall_timeout : async::never;
  }

  // The timer is set again only when it would fire too late, so most operations cost it nothing.
  void expire_at(Clock::time_point when) {
    deadline = when;
    if (when >= alarm) return;
    alarm = when;
    timer.expires_at(when);
    timer.async_wait([weak = weak_from_this()](const error_code& cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->on_alarm();
    });
  }

  void on_alarm() {
    alarm = async::never;
    if (Clock::now() >= deadline) {
      socket.cancel();
    } else {
      expire_at(deadline);
    }
  }

  template <typename T>
  Result<T> settle(Result<T> result) {
    const bool late = std::exchange(deadline, async::never) <= Clock::now();
    if (result || !late) return result;
    return fail(Errc::timeout,
                "nothing moved on the connection for too long; keep the data flowing, or raise "
                "http.stall_timeout in berth.yaml");
  }

  // Appends up to `size` bytes to `buffer`.
  Async<Result<>> receive(std::string& buffer, std::size_t size, Clock::time_point when) {
    const std::size_t start = buffer.size();
    resize_unfilled(buffer, start + size);
    expire_at(when);
    const auto count = settle(co_await socket.read_some({&buffer[start], size}));
    buffer.resize(start + count.value_or(0));
    CO_TRY(count);
    co_return Result<>{};
  }

  // Parses what there is of `input`, stopping at the end of the head or of the message.
  template <bool IsRequest>
  Result<> feed(Parser<IsRequest>& parser) {
    const bool in_head = !parser.is_header_done();
    std::string_view rest = input;
    error_code error;
    while (!rest.empty() && !error && !(in_head ? parser.is_header_done() : parser.is_done())) {
      rest.remove_prefix(parser.put(boost::asio::buffer(rest), error));
    }
    input.erase(0, input.size() - rest.size());
    const bool incomplete = error == beast::http::error::need_more;
    if (error == beast::http::error::header_limit ||
        (incomplete && input.size() > max_head_bytes)) {
      return fail(Errc::too_large, "the header is longer than {} bytes", max_head_bytes);
    }
    if (error && !incomplete) {
      return fail(Errc::invalid_request, "this is not valid HTTP/1.1: {}", error.message());
    }
    return {};
  }

  template <bool IsRequest>
  Async<Result<>> read_head(Clock::time_point when, bool has_no_body = false) {
    message = {};
    keep_alive = false;
    const auto parser = std::make_shared<Parser<IsRequest>>(message);
    parser->skip(has_no_body);
    for (CO_TRY(feed(*parser)); !parser->is_header_done();) {
      const auto received = co_await receive(input, head_read_size, when);
      if (!received && input.empty() && !parser->got_some()) {
        co_return fail(Errc::disconnected, "the connection was closed");
      }
      CO_TRY(received);
      CO_TRY(feed(*parser));
    }
    // The parser would take a body in any other coding for no body at all.
    if (!equal_ignoring_case(find_header(message.headers, "Transfer-Encoding").value_or("chunked"),
                             "chunked")) {
      co_return fail(Errc::invalid_request, "the only Transfer-Encoding here is chunked");
    }
    keep_alive = parser->keep_alive();
    ends_with_connection = parser->need_eof();
    finished = parser->is_done();
    length = finished ? 0 : parser->content_length().value_or(0);
    if (!finished && !parser->content_length()) length.reset();
    remaining = length.value_or(0);
    decode_chunks = [this, parser]() -> Result<> {
      TRY(feed(*parser));
      finished = parser->is_done();
      return {};
    };
    co_return Result<>{};
  }

  // A body of known length goes around the parser, which saves a copy.
  Async<Result<std::string>> read_counted() {
    std::string piece = input.substr(0, remaining);
    input.erase(0, piece.size());
    if (piece.empty()) {
      CO_TRY(co_await receive(piece, std::min(remaining, body_read_size), stall_deadline()));
    }
    remaining -= piece.size();
    finished = remaining == 0;
    co_return piece;
  }

  Async<Result<std::string>> read_chunked() {
    for (CO_TRY(decode_chunks()); message.body.empty() && !finished;) {
      const auto received = co_await receive(input, body_read_size, stall_deadline());
      finished = !received && received.error().code == Errc::disconnected && ends_with_connection;
      if (finished) break;
      CO_TRY(received);
      CO_TRY(decode_chunks());
    }
    co_return std::exchange(message.body, {});
  }

  void watch() {
    watching = true;
    socket.when_readable([weak = weak_from_this()](bool readable) {
      const auto self = weak.lock();
      if (!self) return;
      self->watching = false;
      if (!readable || !self->on_hangup) return;
      pollfd probe{.fd = self->socket.get(), .events = POLLIN | POLLRDHUP};
      ::poll(&probe, 1, 0);
      if (probe.revents == 0) self->watch();
      if ((probe.revents & ~POLLIN) != 0) std::exchange(self->on_hangup, {})();
    });
  }

  async::Descriptor socket;
  std::optional<Milliseconds> stall_timeout;
  boost::asio::steady_timer timer{async::loop()};
  Clock::time_point deadline = async::never;  // Of the operation under way.
  Clock::time_point alarm = async::never;     // When the timer fires.

  std::string input;  // Received and not yet parsed.
  Incoming message;
  std::function<Result<>()> decode_chunks;
  BodyLength length;
  std::uint64_t remaining = 0;
  bool finished = true;
  bool keep_alive = false;
  bool ends_with_connection = false;

  bool writing_chunks = false;
  bool chunk_open = false;  // The last chunk still lacks its line end.

  std::function<void()> on_hangup;
  bool watching = false;
};

Connection::Connection(UniqueFd socket, std::optional<Milliseconds> stall_timeout)
    : state_(std::make_shared<State>(std::move(socket), stall_timeout)) {}

Connection::~Connection() = default;

Async<Result<Request>> Connection::read_request(Clock::time_point deadline) {
  const Result<> head = co_await state_->read_head<true>(deadline);
  if (!head && head.error().code == Errc::timeout) {
    co_return fail(Errc::timeout,
                   "the request's header took too long; send it at once, or raise "
                   "http.header_timeout in berth.yaml");
  }
  CO_TRY(head);
  state_->message.request.headers = std::move(state_->message.headers);
  co_return std::move(state_->message.request);
}

Async<Result<Response>> Connection::read_response(bool is_for_head) {
  CO_TRY(co_await state_->read_head<false>(state_->stall_deadline(), is_for_head));
  co_return Response{state_->message.response.status, std::move(state_->message.headers)};
}

Async<Result<std::string>> Connection::read_some() {
  if (state_->finished) co_return "";
  if (state_->length) co_return co_await state_->read_counted();
  co_return co_await state_->read_chunked();
}

Async<Result<std::string>> Connection::read_body(std::size_t limit) {
  std::string body;
  while (body_length().value_or(body.size()) <= limit) {
    if (body_finished()) co_return body;
    body += CO_TRY(co_await read_some());
  }
  co_return fail(Errc::too_large, "the body is longer than the limit of {} bytes", limit);
}

BodyLength Connection::body_length() const {
  return state_->length;
}

bool Connection::body_finished() const {
  return state_->finished;
}

bool Connection::keep_alive() const {
  return state_->keep_alive;
}

std::optional<Milliseconds> Connection::stall_timeout() const {
  return state_->stall_timeout;
}

Async<Result<>> Connection::write(std::string_view first, std::string_view second) {
  state_->expire_at(state_->stall_deadline());
  co_return state_->settle(co_await state_->socket.write(
      first, second, [this] { state_->expire_at(state_->stall_deadline()); }));
}

Async<Result<>> Connection::begin_body(std::string head, BodyLength length) {
  state_->writing_chunks = !length;
  state_->chunk_open = false;
  co_return co_await write(head, end_of_head(length));
}

Async<Result<>> Connection::write_body(std::string_view bytes) {
  if (!state_->writing_chunks || bytes.empty()) co_return co_await write(bytes);
  // A small piece may be an event, which some clients hold back until its chunk is complete.
  const bool is_large = bytes.size() > async::small_piece;
  const bool follows = std::exchange(state_->chunk_open, is_large);
  const std::string head = format("{}{:x}\r\n", follows ? "\r\n" : "", bytes.size());
  if (is_large) co_return co_await write(head, bytes);
  co_return co_await write(format("{}{}\r\n", head, bytes));
}

Async<Result<>> Connection::finish_body() {
  if (!std::exchange(state_->writing_chunks, false)) co_return Result<>{};
  co_return co_await write(state_->chunk_open ? "\r\n" : "", "0\r\n\r\n");
}

void Connection::watch_for_hangup(std::function<void()> handler) {
  state_->on_hangup = std::move(handler);
  if (state_->on_hangup && !state_->watching) state_->watch();
}

Async<> Connection::close_gently() {
  if (::shutdown(state_->socket.get(), SHUT_WR) != 0) co_return;
  const auto deadline = Clock::now() + Seconds(5);
  std::string discarded;
  while (Clock::now() < deadline && co_await state_->receive(discarded, 64 * kib, deadline)) {
    discarded.clear();
  }
}

void Connection::close() {
  state_->socket.close();
}

int Connection::socket() const {
  return state_->socket.get();
}

async::SharedStream Connection::release_stream() {
  return async::with_prefix(std::exchange(state_->input, {}), async::stream_of(release()));
}

UniqueFd Connection::release() {
  return state_->socket.release();
}

}  // namespace berth::http
