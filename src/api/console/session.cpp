#include "api/console/session.hpp"

#include "api/console/origin.hpp"
#include "base/encoding.hpp"
#include "crypto/key.hpp"

namespace berth::api::console {
namespace {

// Brokers on two ports of one host share a browser's cookies.
std::string cookie_name(const broker::Context& context) {
  return "berth_session_" + context.identity;
}

// There may be several, since any other port of the host can set one.
std::vector<std::string_view> cookies_in(const broker::Context& context,
                                         const http::Request& request) {
  const std::string start = cookie_name(context) + "=";
  std::vector<std::string_view> values;
  for (const auto& [name, list] : request.headers) {
    if (!equal_ignoring_case(name, "Cookie")) continue;
    for (const std::string_view item : split(list, ';')) {
      if (trim(item).starts_with(start)) values.push_back(trim(item).substr(start.size()));
    }
  }
  return values;
}

std::optional<std::string> header_or_query(const http::Request& request, std::string_view header,
                                           std::string_view parameter) {
  if (const auto value = http::find_header(request.headers, header)) return std::string(*value);
  const std::string start = format("{}=", parameter);
  const std::size_t query = std::min(request.target.size(), path_of(request).size() + 1);
  for (const std::string_view pair : split(std::string_view(request.target).substr(query), '&')) {
    if (pair.starts_with(start)) return percent_decode(pair.substr(start.size())).value_or("");
  }
  return std::nullopt;
}

}  // namespace

bool has_cookie(const broker::Context& context, const http::Request& request) {
  return !cookies_in(context, request).empty();
}

std::string cookie_for(const broker::Context& context, const http::Request& request,
                       std::string_view value) {
  // With no Path it is for /v1, under whatever prefix a proxy has put that.
  return format("{}={}; Max-Age={}; HttpOnly; SameSite=Strict{}", cookie_name(context), value,
                value.empty() ? 0 : broker::Sessions::lifetime_ms / 1000,
                header_of(request, "Origin").starts_with("https:") ? "; Secure" : "");
}

Result<Visitor> recognise(const broker::Broker& broker, const http::Request& request) {
  TRY(check_origin(broker.context, request));
  const auto token = header_or_query(request, "Berth-Csrf-Token", "csrfToken");
  if (!token) {
    return fail(Errc::forbidden,
                "a session's requests need the header Berth-Csrf-Token, from signing in");
  }
  for (const std::string_view cookie : cookies_in(broker.context, request)) {
    auto session = broker.sessions.find(cookie, unix_time_ms());
    if (session && session->csrf_digest == crypto::sha256_hex(*token))
      return Visitor{std::move(*session), header_or_query(request, "Berth-Owner", "owner")};
  }
  return fail(Errc::unauthorized, "this session has ended; sign in again");
}

void make_inert(http::Exchange& exchange) {
  exchange.impose_header("Content-Disposition", "attachment");
  exchange.impose_header("Content-Security-Policy", "default-src 'none'; sandbox");
  exchange.impose_header("X-Content-Type-Options", "nosniff");
  exchange.impose_header("Cross-Origin-Resource-Policy", "same-origin");
  exchange.impose_header("Cache-Control", "no-store");
}

}  // namespace berth::api::console
