#include "api/preview/preview.hpp"

#include <algorithm>

#include "api/access.hpp"
#include "api/routing.hpp"
#include "async/alarm.hpp"
#include "base/text.hpp"
#include "http/connection.hpp"

namespace berth::api {
namespace {

constexpr std::string_view token_header = "Berth-Preview-Token";

// Takes the items NAME=VALUE out of a list, and returns their values.
std::vector<std::string> take_named(std::string& list, char separator, std::string_view name) {
  const std::string start = format("{}=", name);
  std::vector<std::string> taken;
  std::vector<std::string> others;
  for (const std::string_view item : split(list, separator)) {
    if (equal_ignoring_case(trim(item).substr(0, start.size()), start)) {
      taken.emplace_back(trim(item).substr(start.size()));
    } else {
      others.emplace_back(item);
    }
  }
  if (!taken.empty()) list = trim(join(others, {&separator, 1}));
  return taken;
}

// The sandbox sees none of them.
struct Credentials {
  std::vector<std::string> in_query;
  std::vector<std::string> in_header;
  std::vector<std::string> in_cookies;
};

Credentials take_credentials(const broker::Context& context, http::Request& request) {
  Credentials found;
  if (const auto mark = request.target.find('?'); mark != std::string::npos) {
    std::string query = request.target.substr(mark + 1);
    found.in_query = take_named(query, '&', preview_parameter);
    if (!found.in_query.empty())
      request.target = request.target.substr(0, mark) + (query.empty() ? "" : "?" + query);
  }
  if (const auto token = http::find_header(request.headers, token_header))
    found.in_header.emplace_back(*token);
  http::remove_header(request.headers, token_header);
  for (auto& [name, value] : request.headers) {
    if (!equal_ignoring_case(name, "Cookie")) continue;
    for (std::string& token : take_named(value, ';', preview_parameter))
      found.in_cookies.push_back(std::move(token));
  }
  if (http::find_header(request.headers, "Cookie") == "")
    http::remove_header(request.headers, "Cookie");
  if (identify(context, request)) http::remove_header(request.headers, "Authorization");
  return found;
}

// The preview that the URL in that header is of, if any.
std::optional<broker::Preview> preview_named_in(const char* header, const broker::PreviewSite& site,
                                                const http::Request& request) {
  const auto parts = split(header_of(request, header), '/');
  return parts.size() > 2 ? preview_at(site, parts[2]) : std::nullopt;
}

// Previews are one site to a browser, so it sends their cookies with each other's requests. Those
// for scripts and images have no Origin.
bool is_from_another_page(const broker::PreviewSite& site, const http::Request& request,
                          const broker::Preview& preview) {
  const auto header = [&](const char* name) { return http::find_header(request.headers, name); };
  const bool is_embedded = header("Sec-Fetch-Site").value_or("").ends_with("-site") &&
                           header("Sec-Fetch-Mode") != "navigate";
  if (!header("Origin") && !is_embedded) return false;
  const auto page = preview_named_in(header("Origin") ? "Origin" : "Referer", site, request);
  return !page || page->sandbox_id != preview.sandbox_id;
}

bool is_navigation(const http::Request& request) {
  return request.method == "GET" && header_of(request, "Accept").contains("text/html");
}

std::string origin_asked(const broker::PreviewSite& site, const http::Request& request) {
  return format("{}://{}", site.is_secure ? "https" : "http", header_of(request, "Host"));
}

void localise(http::Response& response, std::uint16_t port, const std::string& origin) {
  for (auto& [name, value] : response.headers) {
    // Other sandboxes' previews are in the same domain.
    if (equal_ignoring_case(name, "Set-Cookie")) take_named(value, ';', "Domain");
    if (!equal_ignoring_case(name, "Location")) continue;
    for (const char* host : {"localhost", "127.0.0.1"}) {
      const std::string inner = format("http://{}:{}", host, port);
      if (value == inner || value.starts_with(inner + "/")) value.replace(0, inner.size(), origin);
    }
  }
}

}  // namespace

Async<Result<>> serve_preview(broker::Broker& broker, http::Exchange& exchange,
                              const broker::Preview& preview) {
  broker::Context& context = broker.context;
  const broker::PreviewSite& site = context.preview_site;
  http::Request request = exchange.request();
  const Credentials credentials = take_credentials(context, request);
  const auto sandbox = broker.sandboxes.with_id(preview.sandbox_id);
  std::int64_t expires_ms = 0;  // Of the credential that is accepted.
  const auto opens = [&](const std::string& token) {
    expires_ms = sandbox ? expiry_of_preview(context, *sandbox, preview.port, token) : 0;
    return expires_ms > unix_time_ms();
  };
  const auto from_query = std::ranges::find_if(credentials.in_query, opens);
  const bool sets_cookie = from_query != credentials.in_query.end();
  if (!sets_cookie && std::ranges::none_of(credentials.in_header, opens)) {
    if (std::ranges::none_of(credentials.in_cookies, opens)) {
      co_return fail(Errc::unauthorized,
                     "this preview needs a credential that has not expired; `berth preview NAME "
                     "{}` prints a URL with one",
                     preview.port);
    }
    if (is_from_another_page(site, request, preview)) {
      co_return fail(Errc::forbidden,
                     "another site's page may not use this preview's cookie; send the header {}",
                     token_header);
    }
  }
  if (!request.target.starts_with('/'))
    co_return fail(Errc::invalid_request, "a preview's target must be a path");

  http::Headers added;
  if (sets_cookie) {
    const std::string cookie = format("{}={}; Path=/; HttpOnly", preview_parameter, *from_query);
    added.emplace_back("Set-Cookie",
                       cookie + "; SameSite=Lax" + (site.is_secure ? "; Secure" : ""));
    // The only kind that a browser keeps for a frame in another site's page.
    if (http::find_header(request.headers, "Sec-Fetch-Dest") == "iframe")
      added.emplace_back("Set-Cookie", cookie + "; SameSite=None; Secure; Partitioned");
  }
  // So that the credential leaves the address bar, where the sandbox's scripts could read it.
  if (sets_cookie && is_navigation(request)) {
    added.emplace_back("Location", origin_asked(site, request) + request.target);
    co_return co_await exchange.respond({303, std::move(added)});
  }

  const auto attendance = CO_TRY(attend(context, sandbox->record().owner, exchange));
  const auto connection = CO_TRY(co_await sandbox->connect_to(preview.port));
  const async::Alarm expiry(Milliseconds(expires_ms - unix_time_ms()),
                            [&] { connection.stream->abort(); });
  co_return co_await pass_to_port(site, exchange, std::move(request),
                                  {preview, connection, "", std::move(added)});
}

bool has_preview_credential(const broker::Context& context, http::Request request) {
  const auto [in_query, in_header, in_cookies] = take_credentials(context, request);
  return !in_query.empty() || !in_header.empty() || !in_cookies.empty();
}

Async<Result<>> pass_to_port(const broker::PreviewSite& site, http::Exchange& exchange,
                             http::Request request, Passage passage) {
  const auto& [preview, connection, host, added] = passage;
  const std::string origin = origin_asked(site, request);
  const std::string inner = host.empty() ? format("localhost:{}", preview.port) : host;
  const auto initiator = preview_named_in("Origin", site, request);
  http::set_header(request.headers, "Host", inner);
  http::remove_header(request.headers, "X-Forwarded-Host");
  if (initiator && initiator->sandbox_id == preview.sandbox_id && initiator->port == preview.port)
    http::set_header(request.headers, "Origin", "http://" + inner);

  http::Connection upstream(CO_TRY(async::socket_for(connection.stream, connection.on_traffic)),
                            std::nullopt);
  const auto forwarded =
      co_await exchange.forward(upstream, std::move(request), [&](http::Response& response) {
        localise(response, preview.port, origin);
        response.headers.insert(response.headers.end(), added.begin(), added.end());
      });
  if (forwarded) co_return forwarded;
  co_return fail(Errc::protocol_error,
                 "the server on the sandbox's port {} gave no HTTP answer: {}", preview.port,
                 forwarded.error().message);
}

}  // namespace berth::api
