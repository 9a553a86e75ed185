#include "http/tcp.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "base/text.hpp"
#include "base/unix_socket.hpp"

namespace berth::http {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

Result<Addresses> resolve(std::string host, const std::string& port) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0) {
    return fail(Errc::unavailable, "cannot resolve {}: {}", quote(host), ::gai_strerror(error));
  }
  return Addresses(found, ::freeaddrinfo);
}

Result<UniqueFd> make_socket(const addrinfo& address) {
  return own(::socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
             "make a socket");
}

bool set_option(int socket, int level, int option, int value) {
  return ::setsockopt(socket, level, option, &value, sizeof value) == 0;
}

// 0, or the reason for failure.
int connect_within(int socket, const addrinfo& address, Milliseconds patience) {
  if (::connect(socket, address.ai_addr, address.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  pollfd entry{.fd = socket, .events = POLLOUT};
  if (::poll(&entry, 1, static_cast<int>(patience.count())) != 1) return ETIMEDOUT;
  int error_number = 0;
  socklen_t size = sizeof error_number;
  ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &error_number, &size);
  return error_number;
}

std::string bound_port(int socket) {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXSERV> port{};
  ::getsockname(socket, address, &size);
  ::getnameinfo(address, size, nullptr, 0, port.data(), port.size(), NI_NUMERICSERV);
  return port.data();
}

}  // namespace

Result<UniqueFd> connect_tcp(const std::string& host, const std::string& port,
                             Milliseconds patience) {
  const auto addresses = TRY(resolve(host, port));
  int error_number = EAFNOSUPPORT;
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    auto socket = make_socket(*address);
    if (!socket) continue;
    error_number = connect_within(socket->get(), *address, patience);
    if (error_number == 0) return socket;
  }
  return fail_system(error_number, format("connect to {}:{}", host, port));
}

Result<TcpListener> listen_tcp(const std::string& address) {
  const auto colon = address.rfind(':');
  if (colon == std::string::npos || !parse_number<std::uint16_t>(address.substr(colon + 1))) {
    return fail(Errc::invalid_request, "cannot listen on {}: write HOST:PORT, as in 127.0.0.1:7411",
                quote(address));
  }
  const std::string host = colon == 0 ? "127.0.0.1" : address.substr(0, colon);
  const auto resolved = TRY(resolve(host, address.substr(colon + 1)));
  auto socket = TRY(make_socket(*resolved));
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (::bind(socket.get(), resolved->ai_addr, resolved->ai_addrlen) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return fail_errno("listen on {}", address);
  }
  std::string bound = host + ":" + bound_port(socket.get());
  return TcpListener{std::move(socket), std::move(bound)};
}

void tune_for_streaming(int socket) {
  if (!set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1)) {
    widen_send_buffer(socket);  // TCP sizes its own, and better.
    return;
  }
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 15);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 4);
}

}  // namespace berth::http
