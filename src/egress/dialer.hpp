#pragma once

#include <map>

#include "crypto/tls.hpp"
#include "egress/company_proxy.hpp"
#include "egress/grant.hpp"

namespace berth::egress {

struct Options {
  std::optional<CompanyProxy> proxy;
  std::string authorities;  // PEM: the company's, which the broker and its sandboxes both trust.
};

// How the broker reaches the network for all its sandboxes. It decides nothing.
class Dialer {
 public:
  struct Line {
    async::SharedStream stream;
    std::optional<Address> address;  // Unknown if only the company's proxy could look it up.
  };

  explicit Dialer(Options options) : options_(std::move(options)) {}

  [[nodiscard]] const Options& options() const { return options_; }

  void note_api_port(std::uint16_t port) { surroundings_.api_ports.push_back(port); }
  const Surroundings& surroundings();

  // With the host's resolver. Fails with `not_found` if there is no such name.
  Async<Result<std::vector<Address>>> resolve(std::string host);

  // To the first of the addresses that answers.
  static Async<Result<Line>> connect(std::span<const Address> addresses, std::uint16_t port);
  Async<Result<async::SharedStream>> connect_to_proxy();

  Async<Result<async::SharedStream>> secure(async::SharedStream stream, const std::string& host);

 private:
  Options options_;
  Surroundings surroundings_;
  Clock::time_point surroundings_stale_at_;
  std::map<std::string, Result<std::vector<Address>>> recent_lookups_;
  Clock::time_point lookups_stale_at_;
  std::optional<crypto::TlsClient> tls_;
};

inline constexpr Milliseconds connect_patience = Seconds(30);

}  // namespace berth::egress
