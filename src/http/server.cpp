#include "http/server.hpp"

#include <sys/socket.h>

#include "base/defer.hpp"
#include "base/log.hpp"
#include "http/connection.hpp"
#include "http/tcp.hpp"

namespace berth::http {
namespace {

struct Server {
  Service service;
  std::size_t connections = 0;
};

// Says whether the connection can carry another request.
Async<bool> serve_request(const Server& server, Connection& connection) {
  const Service& service = server.service;
  auto request = co_await connection.read_request(Clock::now() + service.header_timeout);
  if (!request) {
    Exchange exchange(connection, {});
    if (request.error().code != Errc::disconnected) {
      co_await service.refuse(exchange, request.error());
    }
    co_return false;
  }
  Exchange exchange(connection, std::move(*request));
  if (server.connections > service.max_connections) {
    co_await service.refuse(exchange, fail(Errc::busy,
                                           "the broker has its limit of {} "
                                           "connections open; try again shortly",
                                           service.max_connections)
                                          .error());
    co_return false;
  }
  co_await service.handle(exchange);
  co_return exchange.reusable();
}

Async<> serve_connection(std::shared_ptr<Server> server, UniqueFd socket) {
  ++server->connections;
  const Defer leave([&] { --server->connections; });
  tune_for_streaming(socket.get());
  if (server->service.unwrap)
    socket = server->service.unwrap(std::move(socket)).value_or(UniqueFd());
  if (!socket) co_return;
  Connection connection(std::move(socket), server->service.stall_timeout);
  while (co_await serve_request(*server, connection)) {
  }
  co_await connection.close_gently();
}

}  // namespace

Async<> serve(async::Descriptor& listener, Service service) {
  const auto server = std::make_shared<Server>(Server{.service = std::move(service)});
  while (listener.get() >= 0) {
    UniqueFd socket(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (socket) {
      async::spawn(serve_connection(server, std::move(socket)));
    } else if (errno == EAGAIN) {
      ignore(co_await listener.wait_readable());
    } else if (errno != ECONNABORTED && errno != EINTR) {
      log::warning("accept_failed", {{"error", fail_errno("accept").error().message}});
      co_await async::sleep(Milliseconds(250));  // Out of descriptors: let some close.
    }
  }
}

}  // namespace berth::http
