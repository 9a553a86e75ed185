#include "egress/dialer.hpp"

#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>

#include <cstring>

#include "async/alarm.hpp"
#include "async/descriptor.hpp"
#include "base/defer.hpp"
#include "http/tcp.hpp"

namespace berth::egress {
namespace {

// A connection follows its lookup at once, and need not wait for another.
constexpr Milliseconds lookup_lifetime = Seconds(5);
constexpr std::size_t max_recent_lookups = 4096;
constexpr std::size_t max_addresses = 16;
constexpr Milliseconds patience_with_others_left = Seconds(2);

Result<std::vector<Address>> look_up(const std::string& name) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(name.c_str(), nullptr, &hints, &found); error != 0) {
    return fail(error == EAI_NONAME || error == EAI_NODATA ? Errc::not_found : Errc::unavailable,
                "the broker's host cannot look it up ({})", ::gai_strerror(error));
  }
  const Defer release([&] { ::freeaddrinfo(found); });
  std::vector<Address> addresses;
  for (const addrinfo* next = found; next != nullptr && addresses.size() < max_addresses;
       next = next->ai_next) {
    if (const auto address = Address::of(next->ai_addr)) addresses.push_back(*address);
  }
  return addresses;
}

// 0, or the reason for failure.
int begin_connecting(int socket, const Address& address, std::uint16_t port) {
  sockaddr_in four{AF_INET, htons(port)};
  sockaddr_in6 six{AF_INET6, htons(port)};
  std::memcpy(&four.sin_addr, address.own_bytes().data(), sizeof four.sin_addr);
  std::memcpy(&six.sin6_addr, address.bytes.data(), sizeof six.sin6_addr);
  const int status = address.is_ipv4()
                         ? ::connect(socket, reinterpret_cast<const sockaddr*>(&four), sizeof four)
                         : ::connect(socket, reinterpret_cast<const sockaddr*>(&six), sizeof six);
  return status == 0 || errno == EINPROGRESS ? 0 : errno;
}

Async<Result<UniqueFd>> connect_within(const Address& address, std::uint16_t port,
                                       Milliseconds patience) {
  auto made = CO_TRY(own(::socket(address.is_ipv4() ? AF_INET : AF_INET6,
                                  SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                         "make a socket"));
  int error_number = begin_connecting(made.get(), address, port);
  async::Descriptor socket(std::move(made));
  const async::Alarm alarm(patience, [&] { socket.cancel(); });
  if (error_number == 0 && !co_await socket.wait_writable()) error_number = ETIMEDOUT;
  if (socklen_t size = sizeof error_number; error_number == 0) {
    ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error_number, &size);
  }
  if (error_number != 0) {
    co_return fail(Errc::unavailable, "the broker cannot connect to {} ({})",
                   with_port(address.text(), port), std::strerror(error_number));
  }
  http::tune_for_streaming(socket.get());
  co_return socket.release();
}

}  // namespace

const Surroundings& Dialer::surroundings() {
  ifaddrs* found = nullptr;
  if (Clock::now() < surroundings_stale_at_ || ::getifaddrs(&found) != 0) return surroundings_;
  surroundings_stale_at_ = Clock::now() + Seconds(1);
  surroundings_.own_addresses.clear();
  for (const ifaddrs* next = found; next != nullptr; next = next->ifa_next) {
    if (const auto address = Address::of(next->ifa_addr))
      surroundings_.own_addresses.push_back(*address);
  }
  ::freeifaddrs(found);
  return surroundings_;
}

Async<Result<std::vector<Address>>> Dialer::resolve(std::string host) {
  if (const auto literal = Address::parse(host)) co_return std::vector{*literal};
  if (Clock::now() >= lookups_stale_at_ || recent_lookups_.size() >= max_recent_lookups) {
    recent_lookups_.clear();
    lookups_stale_at_ = Clock::now() + lookup_lifetime;
  }
  if (const auto found = recent_lookups_.find(host); found != recent_lookups_.end())
    co_return found->second;
  auto addresses = co_await async::offload(async::Lane::lookup, [&] { return look_up(host); });
  if (addresses || options_.proxy) recent_lookups_.insert_or_assign(host, addresses);
  co_return addresses;
}

Async<Result<Dialer::Line>> Dialer::connect(std::span<const Address> addresses,
                                            std::uint16_t port) {
  Error error{Errc::unavailable, "it has no address"};
  for (const Address& address : addresses) {
    const bool is_last = &address == &addresses.back();
    auto socket = co_await connect_within(address, port,
                                          is_last ? connect_patience : patience_with_others_left);
    if (socket) co_return Line{async::stream_of(std::move(*socket)), address};
    error = socket.error();
  }
  co_return Failure(error);
}

Async<Result<async::SharedStream>> Dialer::connect_to_proxy() {
  const Target& server = options_.proxy->server;
  const auto addresses = co_await resolve(server.host);
  auto line = addresses ? co_await connect(*addresses, server.port) : Failure(addresses.error());
  if (line) co_return line->stream;
  co_return fail(Errc::unavailable, "the company's proxy, {}, is out of reach: {}", server.text(),
                 line.error().message);
}

Async<Result<async::SharedStream>> Dialer::secure(async::SharedStream stream,
                                                  const std::string& host) {
  if (!tls_) {
    auto made = CO_TRY(co_await async::offload(
        async::Lane::blocking, [&] { return crypto::TlsClient::make(options_.authorities); }));
    tls_ = std::move(made);
  }
  const auto session = tls_->connect(std::move(stream), host);
  const async::Alarm alarm(connect_patience, [&] { session->abort(); });
  CO_TRY(co_await session->handshake());
  co_return session;
}

}  // namespace berth::egress
