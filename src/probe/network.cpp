#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/route.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/files.hpp"
#include "base/text.hpp"
#include "probe/probe.hpp"

namespace berth::probe {
namespace {

constexpr Milliseconds dial_patience{1500};
constexpr Milliseconds proxy_patience{10'000};

union Address {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

Result<Address> parse_target(std::string_view target) {
  const auto colon = target.rfind(':');
  const auto port = parse_number<std::uint16_t>(target.substr(colon + 1));
  const std::string host(target.substr(0, colon));
  Address address{.v6{}};
  if (port && ::inet_pton(AF_INET, host.c_str(), &address.v4.sin_addr) == 1) {
    address.v4.sin_family = AF_INET;
    address.v4.sin_port = htons(*port);
    return address;
  }
  if (port && host.starts_with('[') &&
      ::inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &address.v6.sin6_addr) == 1) {
    address.v6.sin6_family = AF_INET6;
    address.v6.sin6_port = htons(*port);
    return address;
  }
  return fail(Errc::invalid_request, "{} is not an ADDRESS:PORT", quote(target));
}

// No socket if it has failed already.
Result<UniqueFd> begin_connecting(std::string_view target) {
  const Address address = TRY(parse_target(target));
  UniqueFd socket(::socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket && errno != EAFNOSUPPORT) return fail_errno("make a socket");
  if (::connect(socket.get(), &address.any, sizeof address) != 0 && errno != EINPROGRESS)
    socket.reset();
  return socket;
}

bool is_ready(const UniqueFd& socket, short event, Clock::time_point deadline) {
  const auto left = std::chrono::ceil<Milliseconds>(deadline - Clock::now()).count();
  pollfd entry{.fd = socket.get(), .events = event};
  return socket && ::poll(&entry, 1, static_cast<int>(std::max<std::int64_t>(left, 0))) == 1 &&
         (entry.revents & event) != 0 && (entry.revents & POLLERR) == 0;
}

Result<std::uint16_t> status_of_connect(const std::string& proxy, const std::string& target) {
  const auto deadline = Clock::now() + proxy_patience;
  const UniqueFd socket = TRY(begin_connecting(proxy));
  if (!is_ready(socket, POLLOUT, deadline)) {
    return fail(Errc::unavailable, "no proxy answers at {}", proxy);
  }
  TRY(write_all(socket.get(), format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n\r\n", target)));
  std::array<char, std::string_view("HTTP/1.1 200").size()> head{};
  for (std::size_t size = 0; size < head.size();) {
    const std::size_t more = is_ready(socket, POLLIN, deadline)
                                 ? TRY(read_some(socket.get(), std::span(head).subspan(size)))
                                 : 0;
    if (more == 0) return fail(Errc::unavailable, "the proxy gave no answer for {}", target);
    size += more;
  }
  if (const auto status = parse_number<std::uint16_t>({head.end() - 3, head.end()})) return *status;
  return fail(Errc::protocol_error, "the proxy's answer is not HTTP");
}

// Which columns of a table in /proc/net say what.
struct RouteTable {
  std::size_t interface;
  std::size_t prefix;  // Zeros for a default route.
  std::size_t flags;

  void read(std::string_view text, std::vector<Route>& into) const {
    std::string spaced(text);
    std::ranges::replace(spaced, '\t', ' ');
    for (const auto line : split(spaced, '\n')) {
      auto columns = split(line, ' ');
      std::erase(columns, "");
      if (columns.size() <= std::max({interface, prefix, flags})) continue;
      const auto bits = parse_number<std::uint32_t>(columns[flags], 16);
      if (!bits || (*bits & RTF_REJECT) != 0) continue;
      const bool is_default = parse_number<std::uint32_t>(columns[prefix], 16) == 0U;
      into.push_back({std::string(columns[interface]), is_default || (*bits & RTF_GATEWAY) != 0});
    }
  }
};

}  // namespace

Result<std::vector<Route>> routes() {
  std::vector<Route> found;
  RouteTable{.interface = 0, .prefix = 7, .flags = 3}.read(
      TRY(read_file(AT_FDCWD, "/proc/net/route")), found);
  // A kernel without IPv6 has no such table.
  RouteTable{.interface = 9, .prefix = 1, .flags = 8}.read(
      read_file(AT_FDCWD, "/proc/net/ipv6_route").value_or(""), found);
  return found;
}

Result<std::vector<std::string>> own_addresses() {
  ifaddrs* first = nullptr;
  TRY(check(::getifaddrs(&first), "list the network interfaces"));
  const std::unique_ptr<ifaddrs, decltype(&::freeifaddrs)> owner(first, ::freeifaddrs);
  std::vector<std::string> found;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    const auto* address = reinterpret_cast<const Address*>(each->ifa_addr);
    if (address == nullptr || (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) continue;
    std::array<char, INET6_ADDRSTRLEN> text{};
    if (address->any.sa_family == AF_INET) {
      found.emplace_back(::inet_ntop(AF_INET, &address->v4.sin_addr, text.data(), text.size()));
    } else if (address->any.sa_family == AF_INET6 && address->v6.sin6_scope_id == 0) {
      ::inet_ntop(AF_INET6, &address->v6.sin6_addr, text.data(), text.size());
      found.push_back(format("[{}]", text.data()));
    }
  }
  return found;
}

Result<Listener> listen_on_every_address() {
  Address address{.v6{.sin6_family = AF_INET6}};
  UniqueFd socket(::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (socket) {
    const int only_v6 = 0;
    ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &only_v6, sizeof only_v6);
  } else {
    address.v4 = {.sin_family = AF_INET};
    socket = TRY(own(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "make a socket"));
  }
  socklen_t size = sizeof address;
  if (::bind(socket.get(), &address.any, size) != 0 || ::listen(socket.get(), SOMAXCONN) != 0 ||
      ::getsockname(socket.get(), &address.any, &size) != 0) {
    return fail_errno("start a listener");
  }
  const auto port = address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port;
  return Listener{std::move(socket), ntohs(port)};
}

// All at once, since a firewall's silence takes the whole time.
Result<std::vector<std::string>> dial(Words targets) {
  std::vector<UniqueFd> sockets;
  for (const std::string& target : targets) sockets.push_back(TRY(begin_connecting(target)));
  const auto deadline = Clock::now() + dial_patience;
  std::vector<std::string> reached;
  for (std::size_t index = 0; index < targets.size(); ++index) {
    if (is_ready(sockets[index], POLLOUT, deadline)) reached.push_back(targets[index]);
  }
  return reached;
}

Result<std::vector<std::uint16_t>> ask_proxy(const std::string& proxy, Words targets) {
  std::vector<std::uint16_t> statuses;
  for (const std::string& target : targets)
    statuses.push_back(TRY(status_of_connect(proxy, target)));
  return statuses;
}

}  // namespace berth::probe
