#include <sys/socket.h>
#include <unistd.h>

#include "async/descriptor.hpp"
#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/ports.hpp"

// port and preview: the two ways to a server in a sandbox.
namespace berth::cli {
namespace {

// Returns once the sandbox has stopped or gone, or the broker has been away for long.
Async<> await_stop(Broker& broker, const std::string& name) {
  constexpr Seconds patience{300};
  const std::string events = with_query("/v1/events?follow=true", "sandbox", name);
  for (auto deadline = Clock::now() + patience; Clock::now() < deadline;) {
    // Followed first, so that no change can come between the two.
    const auto follower = co_await broker.begin_download(events);
    for (bool has_news = true; has_news;) {
      const auto sandbox = co_await broker.call("GET", sandbox_route(name));
      if (!sandbox && sandbox.error().code == Errc::sandbox_not_found) co_return;
      if (!sandbox || !follower) break;
      if (const std::string state = text_at(*sandbox, "state");
          state == "stopped" || state == "failed")
        co_return;
      has_news = !(co_await (*follower)->read_some()).value_or("").empty();
      deadline = Clock::now() + patience;
    }
    co_await async::sleep(Seconds(1));
  }
}

class Port final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    syntax.operand("[LOCAL:]PORT", [this](const std::string& word) -> Result<> {
      ports_ = TRY(PortPair::parse(word));
      return {};
    });
    syntax.option("--address", "HOST", into(address_), "Listen here (default 127.0.0.1)");
    syntax.flag("--until-stopped", until_stopped_,
                "End when the sandbox stops, rather than wake it");
    syntax.flag("--stdin-socket", is_inherited_, "Standard input is a socket that listens already");
    syntax.details = R"(
Prints the address that it listens on, and forwards until it is interrupted. Without
LOCAL it takes the same port, or a free one if that is in use. A connection wakes the
sandbox.

Examples:
  berth port dev 3000
  berth port dev 15432:5432
)";
  }

  Async<> forward(Broker& broker, UniqueFd accepted) const {
    http::tune_for_streaming(accepted.get());
    const auto client = async::stream_of(std::move(accepted));
    const auto socket = co_await broker.open_websocket(
        format("{}/ports/{}", sandbox_route(sandbox_), ports_.inside));
    if (socket) co_return co_await http::join(**socket, client);
    warn(socket.error().message);
    client->abort();
  }

  Async<> serve(Broker& broker, UniqueFd socket) const {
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

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    CO_TRY(co_await broker.call("GET", sandbox_route(sandbox_) + "/egress"));  // Is it there?
    http::TcpListener listener =
        is_inherited_ ? http::TcpListener{UniqueFd(STDIN_FILENO)} : CO_TRY(ports_.listen(address_));
    if (!is_inherited_) CO_TRY(print(listener.address + "\n"));
    if (!until_stopped_) co_await serve(broker, std::move(listener.socket));
    async::spawn(serve(broker, std::move(listener.socket)));
    co_await await_stop(broker, sandbox_);
    ::_exit(EXIT_SUCCESS);
  }

  std::string sandbox_;
  std::string address_ = "127.0.0.1";
  PortPair ports_;
  bool until_stopped_ = false;
  bool is_inherited_ = false;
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
