#include "api/console/origin.hpp"

#include "api/routing.hpp"
#include "egress/rule.hpp"

namespace berth::api::console {
namespace {

struct Origin {
  bool is_secure = false;
  egress::Target server;

  bool operator==(const Origin&) const = default;
};

std::optional<Origin> origin_at(bool is_secure, std::string_view authority) {
  const auto server = egress::Target::parse(authority, is_secure ? 443 : 80);
  return server ? std::optional(Origin{is_secure, *server}) : std::nullopt;
}

std::optional<Origin> origin_of(std::string_view url) {
  const auto parts = split(url, '/');
  if (parts.size() < 3 || (parts[0] != "http:" && parts[0] != "https:")) return std::nullopt;
  return origin_at(parts[0] == "https:", parts[2]);
}

Failure from_elsewhere() {
  return fail(Errc::forbidden,
              "only the console's own pages may use its session. If a proxy stands before the "
              "broker, put the address that the browser uses in berth.yaml, as console_url");
}

}  // namespace

Result<> check_host(const broker::Context& context, const http::Request& request) {
  const std::string_view host = header_of(request, "Host");
  const auto configured = origin_of(context.console_url);
  if (const auto asked = origin_at(context.has_tls, host)) {
    const std::string& name = asked->server.host;
    if (context.has_tls || name == "localhost" || egress::Address::parse(name) ||
        (configured && name == configured->server.host)) {
      return {};
    }
  }
  return fail(Errc::forbidden,
              "the console is not served under the name {}; use the broker's IP address, or put "
              "this address in berth.yaml, as console_url",
              quote(host));
}

Result<> check_origin(const broker::Context& context, const http::Request& request) {
  TRY(check_host(context, request));
  const std::string_view site = header_of(request, "Sec-Fetch-Site");
  if (!site.empty() && site != "same-origin" && site != "none") return from_elsewhere();

  const auto named = http::find_header(request.headers, "Origin");
  if (!named && request.method == "GET" && header_of(request, "Upgrade").empty()) return {};
  const auto origin = origin_of(named.value_or(""));
  if (origin && (origin == origin_at(context.has_tls, header_of(request, "Host")) ||
                 origin == origin_of(context.console_url))) {
    return {};
  }
  return from_elsewhere();
}

}  // namespace berth::api::console
