#pragma once

#include <vector>

#include "async/stream.hpp"
#include "egress/rule.hpp"

namespace berth::egress {

// An HTTP proxy through which the broker's host reaches the internet.
struct CompanyProxy {
  Target server;
  std::string authorization;  // For Proxy-Authorization, or "".
  std::vector<Rule> exceptions;
  bool excepts_all = false;

  // [http://][USER:PASSWORD@]HOST[:PORT], and a list as in NO_PROXY. No error repeats the URL.
  static Result<CompanyProxy> parse(std::string_view url, std::string_view no_proxy);

  [[nodiscard]] bool serves(const Target& target, const std::optional<Address>& address) const;

  // Asks it, on a new connection, for a tunnel.
  [[nodiscard]] Async<Result<async::SharedStream>> tunnel(async::SharedStream connection,
                                                          const Target& target) const;
};

// Reads up to the empty line that ends an HTTP message's head, and perhaps beyond.
Async<Result<std::string>> read_past_head(async::Stream& stream);
inline constexpr std::string_view end_of_head = "\r\n\r\n";

}  // namespace berth::egress
