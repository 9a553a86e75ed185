#include "http/websocket.hpp"

namespace berth::http {
namespace {

constexpr std::string_view end_mark = "eof";

class WebSocketStream final : public async::Stream {
 public:
  explicit WebSocketStream(WebSocket& socket) : socket_(socket) {}

  Async<Result<std::string>> read(std::size_t /*most*/) override {
    for (;;) {
      auto [binary, bytes] = CO_TRY(co_await socket_.read());
      if (binary && !bytes.empty()) co_return std::move(bytes);
      if (binary) continue;
      if (bytes == end_mark) co_return "";
      co_return fail(Errc::protocol_error, "the only text message here is '{}'", end_mark);
    }
  }
  Async<Result<>> write(std::string bytes) override {
    co_return co_await socket_.write_binary(bytes);
  }
  Async<Result<>> finish() override { return socket_.write_text(end_mark); }
  void abort() override { socket_.abort(); }

 private:
  WebSocket& socket_;
};

}  // namespace

Async<> join(WebSocket& socket, async::SharedStream stream, std::function<void()> on_traffic) {
  co_await async::join(std::make_shared<WebSocketStream>(socket), std::move(stream),
                       std::move(on_traffic));
  co_await socket.close();
}

}  // namespace berth::http
