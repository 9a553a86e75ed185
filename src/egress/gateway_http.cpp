#include "async/alarm.hpp"
#include "base/text.hpp"
#include "egress/gateway.hpp"
#include "http/connection.hpp"
#include "http/head.hpp"
#include "http/server.hpp"

// The parts of the gateway that read HTTP: as a proxy, and to add credentials.
namespace berth::egress {
namespace {

constexpr std::string_view plain_scheme = "http://";
constexpr Milliseconds idle_patience = Seconds(300);

Async<Result<>> tell(http::Exchange& exchange, int status, std::string_view text) {
  const http::Response response{status, {{"Content-Type", "text/plain; charset=utf-8"}}};
  co_return co_await exchange.respond(response, format("berth: {}\n", text));
}

int status_of(const Decision& decision) {
  return decision.is_denial() ? 403 : 502;
}

// Calls `serve` for each request on the stream. A client that keeps its connection for later must
// see it close when the server's does.
Async<> serve_requests(async::SharedStream stream, http::Connection* upstream,
                       std::function<Async<Result<>>(http::Exchange&)> serve) {
  auto socket = async::socket_for(std::move(stream));
  if (!socket) co_return;
  http::Connection connection(std::move(*socket), std::nullopt);
  for (;;) {
    if (upstream != nullptr) upstream->watch_for_hangup([&] { connection.close(); });
    auto request = co_await connection.read_request(Clock::now() + idle_patience);
    if (upstream != nullptr) upstream->watch_for_hangup({});
    if (!request) break;
    http::Exchange exchange(connection, std::move(*request));
    if (!co_await serve(exchange) || !exchange.reusable()) break;
  }
  co_await connection.close_gently();
}

Async<Result<std::string>> read_first_head(async::Stream& client) {
  const async::Alarm alarm(idle_patience, [&] { client.abort(); });
  co_return co_await read_past_head(client);
}

// Why a request may be meant for another site on the same server, if it may.
std::string mismatch_in(const http::Request& request, const Target& target) {
  if (!request.target.starts_with('/')) return "the request's target was not a path";
  if (equal_ignoring_case(request.method, "TRACE")) return "TRACE would send it back";
  int hosts = 0;
  for (const auto& [name, value] : request.headers) {
    if (!equal_ignoring_case(name, "Host")) continue;
    if (++hosts > 1 || Target::parse(value, target.port) != target) {
      return format("the request's Host was {}", quote(value));
    }
  }
  return hosts == 0 ? "the request had no Host" : "";
}

}  // namespace

Async<Result<>> Gateway::tell_refusal(http::Exchange& exchange, const Decision& decision) const {
  co_return co_await tell(exchange, status_of(decision), decision.sentence(setup_.granting));
}

Async<> Gateway::serve_proxied(async::SharedStream client) {
  Flow flow(*this, std::move(client));
  const auto received = co_await read_first_head(*flow.client);
  if (!received) co_return;
  if (!received->starts_with("CONNECT ")) {
    flow.client = async::with_prefix(*received, flow.client);
    co_return co_await serve_plain_http(flow, std::nullopt);
  }

  const auto target = Target::parse(split(*received, ' ')[1], 443);
  if (!target) co_return;
  if (const auto dialled = co_await dial(flow, *target, Protocol::any); !dialled) {
    const std::string body = format("berth: {}\n", dialled.error().sentence(setup_.granting));
    ignore(
        co_await flow.client->write(http::start_line(http::Response{status_of(dialled.error())}) +
                                    http::end_of_head(body.size()) + body));
    co_return ignore(co_await flow.client->finish());
  }
  if (!co_await flow.client->write("HTTP/1.1 200 Connection established\r\n\r\n")) co_return;
  flow.client = async::with_prefix(
      received->substr(received->find(end_of_head) + end_of_head.size()), flow.client);
  co_await carry(flow);
}

Async<> Gateway::serve_plain_http(Flow& flow, const std::optional<Target>& dialled) {
  co_await serve_requests(flow.client, nullptr, [&](http::Exchange& exchange) {
    return forward_plain(flow, exchange, dialled);
  });
}

// Each request is decided on afresh, and has a connection of its own.
Async<Result<>> Gateway::forward_plain(Flow& flow, http::Exchange& exchange,
                                       const std::optional<Target>& dialled) {
  http::Request request = exchange.request();
  std::optional<Target> target = dialled;
  if (!dialled &&
      equal_ignoring_case(request.target.substr(0, plain_scheme.size()), plain_scheme)) {
    const std::string rest = request.target.substr(plain_scheme.size());
    const std::string authority = rest.substr(0, rest.find_first_of("/?"));
    target = Target::parse(authority, 80);
    request.target = rest.substr(authority.size());
    if (!request.target.starts_with('/')) request.target.insert(0, "/");
    http::set_header(request.headers, "Host", authority);
  }
  if (!target || !request.target.starts_with('/')) {
    co_return co_await tell(exchange, 400,
                            "this proxy takes CONNECT, and requests for http:// URLs");
  }
  if (const auto decided = co_await dial(flow, *target, Protocol::http); !decided) {
    co_return co_await tell_refusal(exchange, decided.error());
  }
  http::remove_header(request.headers, "Proxy-Authorization");
  if (flow.wants_whole_urls) {
    request.target = format("{}{}{}", plain_scheme, target->text(), request.target);
    const std::string& authorization = dialer_.options().proxy->authorization;
    if (!authorization.empty() && equal_ignoring_case(request.method, "TRACE")) {
      co_return co_await tell(exchange, 403, "TRACE would send the proxy's password back");
    }
    if (!authorization.empty()) request.headers.emplace_back("Proxy-Authorization", authorization);
  }
  http::Connection upstream(CO_TRY(async::socket_for(flow.line.stream)), std::nullopt);
  const auto forwarded = co_await exchange.forward(upstream, std::move(request));
  // It is not counted from here on, so it must not wait for the server to close.
  if (exchange.status() != 101) flow.line.stream->abort();
  co_return forwarded;
}

Async<Result<>> Gateway::intercept(Flow& flow) {
  const Target target = *flow.target;
  const auto failed = [&](Verdict verdict, std::string detail) {
    return refuse({target, verdict, flow.line.address ? flow.line.address->text() : "",
                   std::move(detail)})
        .error();
  };
  const auto server = co_await setup_.impersonate(target.host);
  if (!server) failed(Verdict::failed, server.error().message);
  const auto client = CO_TRY(server).accept(flow.client);
  if (const auto greeted = co_await client->handshake(); !greeted) {
    failed(Verdict::failed, format("a secret is bound to it, so the program must speak TLS and "
                                   "trust the file that SSL_CERT_FILE names ({})",
                                   greeted.error().message));
    co_return greeted;
  }

  std::optional<Decision> refusal;
  std::optional<http::Connection> upstream;
  if (normal_name(client->server_name()) != target.host) {
    refusal = failed(Verdict::name_mismatch,
                     format("the name given to TLS was {}", quote(client->server_name())));
  } else if (auto secured = co_await dialer_.secure(flow.line.stream, target.host)) {
    upstream.emplace(CO_TRY(async::socket_for(std::move(*secured))), std::nullopt);
  } else {
    refusal = failed(Verdict::failed, secured.error().message);
  }
  co_await serve_requests(client, upstream ? &*upstream : nullptr, [&](http::Exchange& exchange) {
    return refusal ? tell_refusal(exchange, *refusal)
                   : forward_with_credentials(flow, exchange, *upstream);
  });
  co_return Result<>{};
}

Async<Result<>> Gateway::forward_with_credentials(const Flow& flow, http::Exchange& exchange,
                                                  http::Connection& upstream) {
  co_await pace_.take();
  const Target& target = *flow.target;
  const std::string address = flow.line.address ? flow.line.address->text() : "";
  http::Request request = exchange.request();
  if (std::string mismatch = mismatch_in(request, target); !mismatch.empty()) {
    const Decision decision =
        refuse({target, Verdict::name_mismatch, address, std::move(mismatch)}).error();
    co_return co_await tell_refusal(exchange, decision);
  }
  const std::vector<Credential> credentials = setup_.credentials_for(target);
  if (const auto used = add_credentials(request.headers, credentials); !used.empty()) {
    setup_.on_decision({target, Verdict::credential_added, address, join(used, ", ")});
  }
  const auto edit = [&](http::Response& response) {
    hide_credentials(response.headers, credentials);
    http::remove_header(response.headers, "Alt-Svc");  // It would lead the client past the broker.
  };
  const auto forwarded = co_await exchange.forward(upstream, std::move(request), edit);
  if (forwarded || exchange.status() != 0) co_return forwarded;
  const std::string detail = format("it gave no answer ({})", forwarded.error().message);
  CO_TRY(
      co_await tell_refusal(exchange, refuse({target, Verdict::failed, address, detail}).error()));
  co_return forwarded;
}

}  // namespace berth::egress
