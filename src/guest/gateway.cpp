#include "guest/gateway.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include "guest/routing.hpp"

namespace berth::guest {
namespace {

constexpr std::uint16_t catcher_port = wire::proxy_port + 1;
constexpr std::size_t arrivals_at_once = 32;
constexpr int original_destination = 80;  // SO_ORIGINAL_DST, whose header clashes with libc's.

template <typename Address>
Result<UniqueFd> serve_at(const Address& address, int type, std::uint16_t port) {
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  auto socket = TRY(
      own(::socket(generic->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make a socket"));
  const int on = 1;  // So that the workload may run a resolver of its own.
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (::bind(socket.get(), generic, sizeof address) != 0 ||
      (type == SOCK_STREAM && ::listen(socket.get(), SOMAXCONN) != 0)) {
    return fail_errno("listen on the sandbox's port {}", port);
  }
  return socket;
}

Result<UniqueFd> serve(int type, std::uint16_t port) {
  return serve_at(sockaddr_in{AF_INET, htons(port), {::inet_addr(wire::gateway_address)}}, type,
                  port);
}

std::string bytes_of(const auto& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

void note_destination(int socket, wire::Arrival& arrival) {
  sockaddr_in four{};
  sockaddr_in6 six{};
  if (socklen_t size = sizeof four;
      ::getsockopt(socket, SOL_IP, original_destination, &four, &size) == 0) {
    arrival.address = bytes_of(four.sin_addr);
    arrival.port = ntohs(four.sin_port);
  } else if (size = sizeof six;
             ::getsockopt(socket, SOL_IPV6, original_destination, &six, &size) == 0) {
    arrival.address = bytes_of(six.sin6_addr);
    arrival.port = ntohs(six.sin6_port);
  }
}

}  // namespace

Result<> Gateway::open(wire::Reach reach) {
  if (resolves_ && !resolver_) resolver_ = TRY(serve(SOCK_DGRAM, wire::resolver_port));
  if (reach >= wire::Reach::proxy && !proxy_) proxy_ = TRY(serve(SOCK_STREAM, wire::proxy_port));
  return reach >= wire::Reach::everything && !catchers_[0] ? catch_everything() : Result<>{};
}

Result<> Gateway::catch_everything() {
  if (!netfilter_) return fail(Errc::unsupported, "the kernel has no netfilter");
  auto four = TRY(serve(SOCK_STREAM, catcher_port));
  TRY(redirect_ipv4(netfilter_.get(), catcher_port));
  catchers_[0] = std::move(four);
  if (forwards_) ignore(redirect_forwarded(netfilter_.get(), catcher_port));

  // Where the kernel has no IPv6, such addresses stay unreachable.
  const sockaddr_in6 loopback{
      .sin6_family = AF_INET6, .sin6_port = htons(catcher_port), .sin6_addr = in6addr_loopback};
  if (auto six = serve_at(loopback, SOCK_STREAM, catcher_port);
      six && redirect_ipv6(netfilter_.get(), catcher_port)) {
    catchers_[1] = std::move(*six);
  }
  netfilter_.reset();
  return {};
}

void Gateway::answer(const wire::Answer& answer) const {
  ::sendto(resolver_.get(), answer.answer.data(), answer.answer.size(), 0,
           reinterpret_cast<const sockaddr*>(answer.address.data()),
           static_cast<socklen_t>(answer.address.size()));
}

void Gateway::take_queries(wire::Arrivals& taken) const {
  std::array<char, 512> query{};  // Enough for any question. What follows it does not matter.
  for (std::size_t count = 0; count < arrivals_at_once; ++count) {
    sockaddr_in asker{};
    socklen_t size = sizeof asker;
    const ssize_t length = ::recvfrom(resolver_.get(), query.data(), query.size(), 0,
                                      reinterpret_cast<sockaddr*>(&asker), &size);
    if (length < 0) return;
    taken.arrivals.push_back(
        {.address = bytes_of(asker), .query{query.data(), static_cast<std::size_t>(length)}});
  }
}

void Gateway::take_connections(int listener, wire::Arrivals& taken) {
  for (std::size_t count = 0; count < arrivals_at_once && tunnels_.has_room(); ++count) {
    UniqueFd socket(::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket) return;
    const bool is_proxied = listener == proxy_.get();
    wire::Arrival arrival{is_proxied ? wire::Arrival::Kind::proxied
                                     : wire::Arrival::Kind::redirected};
    if (!is_proxied) note_destination(socket.get(), arrival);
    arrival.tunnel = tunnels_.adopt(std::move(socket));
    taken.arrivals.push_back(std::move(arrival));
  }
}

void Gateway::pass_on() {
  if (!accepting_) return;
  wire::Arrivals taken;
  take_queries(taken);
  for (const int listener : {proxy_.get(), catchers_[0].get(), catchers_[1].get()}) {
    if (listener >= 0) take_connections(listener, taken);
  }
  link_.reply(*std::exchange(accepting_, std::nullopt), taken);
}

void Gateway::watch(PollSet& set) {
  if (!accepting_) return;
  set.watch(resolver_.get(), POLLIN, [this] { pass_on(); });
  if (!tunnels_.has_room()) return;
  for (const int listener : {proxy_.get(), catchers_[0].get(), catchers_[1].get()}) {
    set.watch(listener, POLLIN, [this] { pass_on(); });
  }
}

}  // namespace berth::guest
