#include <sys/socket.h>

#include "async/descriptor.hpp"
#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"

// port and preview: the two ways to a server in a sandbox.
namespace berth::cli {
namespace {

Result<std::uint16_t> port_in(std::string_view word, std::uint16_t least = 1) {
  if (const auto port = parse_number<std::uint16_t>(word); port >= least) return *port;
  return fail(Errc::invalid_request, "a port is a number up to {}", UINT16_MAX);
}

class Port final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    syntax.operand("[LOCAL:]PORT", [this](const std::string& word) -> Result<> {
      const auto colon = word.find(':');
      if (colon != std::string::npos) local_port_ = TRY(port_in(word.substr(0, colon), 0));
      port_ = TRY(port_in(word.substr(colon + 1)));
      return {};
    });
    syntax.option("--address", "HOST", into(address_), "Listen here (default 127.0.0.1)");
    syntax.details = R"(
Prints the address that it listens on, and forwards until it is interrupted. Without
LOCAL it takes the same port, or a free one if that is in use. A connection wakes the
sandbox.

Examples:
  berth port dev 3000
  berth port dev 15432:5432
)";
  }

  Result<http::TcpListener> listen() const {
    auto listener = http::listen_tcp(format("{}:{}", address_, local_port_.value_or(port_)));
    return listener || local_port_ ? std::move(listener) : http::listen_tcp(address_ + ":0");
  }

  Async<> forward(Broker& broker, UniqueFd accepted) const {
    http::tune_for_streaming(accepted.get());
    const auto client = async::stream_of(std::move(accepted));
    const auto socket =
        co_await broker.open_websocket(format("{}/ports/{}", sandbox_route(sandbox_), port_));
    if (socket) co_return co_await http::join(**socket, client);
    warn(socket.error().message);
    client->abort();
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    CO_TRY(co_await broker.call("GET", sandbox_route(sandbox_) + "/egress"));  // Is it there?
    auto [socket, address] = CO_TRY(listen());
    CO_TRY(print(address + "\n"));
    for (async::Descriptor listener(std::move(socket));;) {
      UniqueFd accepted(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (accepted) {
        async::spawn(forward(broker, std::move(accepted)));
      } else if (errno == EAGAIN) {
        ignore(co_await listener.wait_readable());
      } else {
        co_await async::sleep(Milliseconds(100));  // Out of descriptors: let some close.
      }
    }
  }

  std::string sandbox_;
  std::string address_ = "127.0.0.1";
  std::optional<std::uint16_t> local_port_;
  std::uint16_t port_ = 0;
};

class Preview final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    syntax.operand("PORT", [this](const std::string& word) -> Result<> {
      request_["port"] = TRY(port_in(word));
      return {};
    });
    syntax.option("--ttl", "TIME", into_duration(request_, "ttlMs"),
                  "How long it works (default 24h)");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Whoever has the URL can use that port's HTTP and WebSocket server, and nothing else.
A request wakes the sandbox.

Example:
  berth preview dev 3000 --ttl 2h
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto preview =
        CO_TRY(co_await broker.call("POST", sandbox_route(sandbox_) + "/previews", request_));
    CO_TRY(print(as_json_ ? indented_json(preview) : printable(text_at(preview, "url")) + "\n"));
    co_return success;
  }

  std::string sandbox_;
  json::Object request_;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_port() {
  return std::make_unique<Port>();
}

std::unique_ptr<Command> make_preview() {
  return std::make_unique<Preview>();
}

}  // namespace berth::cli
