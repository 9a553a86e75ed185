#include "egress/company_proxy.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "http/connection.hpp"

namespace berth::egress {
namespace {

// In NO_PROXY a name stands for itself and all beneath it, however it begins.
void add_exception(std::string_view entry, std::vector<Rule>& exceptions) {
  entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
  for (const char* prefix : {"", "*."}) {
    if (auto rule = Rule::parse(format("{}{}", prefix, entry)))
      exceptions.push_back(std::move(*rule));
  }
}

}  // namespace

Result<CompanyProxy> CompanyProxy::parse(std::string_view url, std::string_view no_proxy) {
  constexpr std::string_view scheme = "http://";
  if (equal_ignoring_case(url.substr(0, scheme.size()), scheme)) url.remove_prefix(scheme.size());
  if (url.ends_with('/')) url.remove_suffix(1);
  const std::size_t host_start = url.rfind('@') + 1;
  const auto server = Target::parse(url.substr(host_start), 80);
  const auto account = percent_decode(url.substr(0, host_start));
  if (url.contains("://") || !server || !account) {
    return fail(Errc::invalid_request,
                "the proxy must be given as http://[USER:PASSWORD@]HOST:PORT");
  }
  CompanyProxy proxy{*server};
  if (host_start > 0)
    proxy.authorization = "Basic " + to_base64(account->substr(0, account->size() - 1));
  for (const std::string_view entry : split(no_proxy, ',')) {
    proxy.excepts_all = proxy.excepts_all || trim(entry) == "*";
    add_exception(trim(entry), proxy.exceptions);
  }
  return proxy;
}

bool CompanyProxy::serves(const Target& target, const std::optional<Address>& address) const {
  if (excepts_all || (address && is_loopback(*address))) return false;
  return std::ranges::none_of(exceptions, [&](const Rule& rule) {
    return rule.matches(target) || (address && rule.matches(*address, target.port));
  });
}

Async<Result<async::SharedStream>> CompanyProxy::tunnel(async::SharedStream connection,
                                                        const Target& target) const {
  CO_TRY(co_await connection->write(
      format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n", target.text(),
             authorization.empty() ? "" : format("Proxy-Authorization: {}\r\n", authorization))));
  const std::string received = CO_TRY(co_await read_past_head(*connection));
  const std::string status_line = received.substr(0, received.find('\r'));
  if (const auto words = split(status_line, ' '); words.size() < 2 || !words[1].starts_with('2')) {
    co_return fail(Errc::unavailable, "the company's proxy answered {}", quote(status_line));
  }
  co_return async::with_prefix(received.substr(received.find(end_of_head) + end_of_head.size()),
                               std::move(connection));
}

Async<Result<std::string>> read_past_head(async::Stream& stream) {
  std::string received;
  for (std::size_t searched = 0; received.find(end_of_head, searched) == std::string::npos;) {
    searched = received.size() - std::min(received.size(), end_of_head.size());
    const std::string piece = CO_TRY(co_await stream.read(async::small_piece));
    if (piece.empty() || received.size() > http::max_head_bytes) {
      co_return fail(Errc::protocol_error, "the other side did not speak HTTP");
    }
    received += piece;
  }
  co_return received;
}

}  // namespace berth::egress
