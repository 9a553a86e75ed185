#include "cli/ports.hpp"

#include "base/text.hpp"

namespace berth::cli {

Result<std::uint16_t> port_in(std::string_view word, std::uint16_t least) {
  if (const auto port = parse_number<std::uint16_t>(word); port >= least) return *port;
  return fail(Errc::invalid_request, "a port is a number up to {}", UINT16_MAX);
}

Result<PortPair> PortPair::parse(std::string_view word) {
  const auto colon = word.find(':');
  PortPair pair{.inside = TRY(port_in(word.substr(colon + 1)))};
  if (colon != std::string_view::npos) pair.local = TRY(port_in(word.substr(0, colon), 0));
  return pair;
}

Result<http::TcpListener> PortPair::listen(const std::string& host) const {
  auto listener = http::listen_tcp(format("{}:{}", host, local.value_or(inside)));
  return listener || local ? std::move(listener) : http::listen_tcp(host + ":0");
}

}  // namespace berth::cli
