#include "http/websocket.hpp"

#include <array>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "async/event.hpp"
#include "base/text.hpp"
#include "http/fast_beast.hpp"

namespace berth::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using beast::error_code;

constexpr std::size_t large_frame = 256 * kib;

Failure lost(const error_code& error) {
  if (error == beast::websocket::error::message_too_big) {
    return fail(Errc::too_large, "a message is longer than {} bytes", max_websocket_message);
  }
  return fail(Errc::disconnected, "the connection was lost ({})", error.message());
}

auto into(error_code& error) {
  return asio::redirect_error(asio::use_awaitable, error);
}

}  // namespace

struct WebSocket::State {
  // Calling it TCP suits a Unix socket too: nothing here asks for an address.
  explicit State(UniqueFd socket) : stream(async::loop(), asio::ip::tcp::v4(), socket.release()) {
    stream.set_option(beast::websocket::stream_base::timeout{
        .handshake_timeout = Seconds(30), .idle_timeout = beast::websocket::stream_base::none()});
    stream.read_message_max(max_websocket_message);
    stream.auto_fragment(false);
    stream.secure_prng(false);
  }

  Async<Result<>> write(bool binary, std::string_view first, std::string_view second) {
    const auto turn = co_await writing.lock();
    const std::array buffers{asio::buffer(first), asio::buffer(second)};
    error_code error;
    stream.binary(binary);
    co_await stream.async_write(buffers, into(error));
    if (error) co_return lost(error);
    co_return Result<>{};
  }

  beast::websocket::stream<asio::ip::tcp::socket, false> stream;
  async::Mutex writing;
};

WebSocket::WebSocket(UniqueFd socket) : state_(std::make_unique<State>(std::move(socket))) {}

WebSocket::~WebSocket() = default;

Async<Result<std::unique_ptr<WebSocket>>> WebSocket::accept(UniqueFd socket,
                                                            const Request& request) {
  beast::websocket::request_type handshake(beast::http::verb::get, "/", 11);
  for (const auto& [name, value] : request.headers) {
    if (value.size() < kib && name.size() < kib) handshake.insert(name, value);
  }
  auto accepted = std::make_unique<WebSocket>(std::move(socket));
  error_code error;
  co_await accepted->state_->stream.async_accept(handshake, into(error));
  if (error) co_return lost(error);
  co_return accepted;
}

Async<Result<Upgrade>> WebSocket::connect(UniqueFd socket, const Request& request) {
  auto connected = std::make_unique<WebSocket>(std::move(socket));
  auto& stream = connected->state_->stream;
  stream.write_buffer_bytes(large_frame + kib);  // A client masks what it sends, in this buffer.
  stream.set_option(beast::websocket::stream_base::decorator(
      [headers = request.headers](beast::websocket::request_type& handshake) {
        for (const auto& [name, value] : headers) handshake.set(name, value);
      }));
  beast::websocket::response_type response;
  error_code error;
  co_await stream.async_handshake(response, "", request.target, into(error));
  if (error == beast::websocket::error::upgrade_declined) {
    co_return Upgrade{.refusal{.status = static_cast<int>(response.result_int())},
                      .body = std::move(response.body())};
  }
  if (error) co_return lost(error);
  co_return Upgrade{.socket = std::move(connected)};
}

void WebSocket::drop_after(Milliseconds silence) {
  state_->stream.set_option(beast::websocket::stream_base::timeout{
      .handshake_timeout = silence, .idle_timeout = silence, .keep_alive_pings = true});
}

Async<Result<WebSocket::Message>> WebSocket::read() {
  auto& stream = state_->stream;
  std::string bytes;
  std::size_t size = 0;
  do {
    // Small at first, since an idle socket holds this buffer; then as large as the frame says.
    if (size == bytes.size())
      resize_unfilled(bytes, size + (size == 0 ? kib : stream.read_size_hint(kib)));
    error_code error;
    size += co_await stream.async_read_some(asio::buffer(bytes) + size, into(error));
    if (error) co_return lost(error);
  } while (!stream.is_message_done());
  bytes.resize(size);
  co_return Message{stream.got_binary(), std::move(bytes)};
}

Async<Result<>> WebSocket::write_text(std::string_view text) {
  return state_->write(false, text, {});
}

Async<Result<>> WebSocket::write_binary(std::string_view first, std::string_view second) {
  return state_->write(true, first, second);
}

Async<> WebSocket::close() {
  const auto turn = co_await state_->writing.lock();
  if (!state_->stream.is_open()) co_return;
  error_code ignored;
  co_await state_->stream.async_close(beast::websocket::close_code::normal, into(ignored));
}

void WebSocket::abort() {
  error_code ignored;
  state_->stream.next_layer().close(ignored);
}

}  // namespace berth::http
