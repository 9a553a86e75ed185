#include <array>

#include "api/access.hpp"
#include "api/console/origin.hpp"
#include "api/console/session.hpp"
#include "api/rest/call.hpp"
#include "base/log.hpp"
#include "profile/fields.hpp"

// Signing in to the console, and out.
namespace berth::api {
namespace {

constexpr std::size_t max_sign_in_body = 16 * kib;

Result<std::string> owner_proved_by(Call& call, const std::string& body) {
  const auto value = json::parse(body);
  if (!value) return fail(Errc::invalid_request, "the body is {}", value.error().message);
  Fields fields(*value);
  const auto token = fields.text("token");
  const auto ticket = fields.text("ticket");
  TRY(fields.finish());
  if (token.has_value() == ticket.has_value())
    return fail(Errc::invalid_request, R"(give either "token" or "ticket")");
  if (ticket) return call.broker.sessions.redeem(*ticket, unix_time_ms());
  if (const auto caller = holder_of(call.broker.context, trim(token.value_or(""))))
    return caller->owner;
  return fail(Errc::unauthorized,
              "this broker does not know that token; it may have been rotated or revoked");
}

Async<Result<>> sign_in(Call& call) {
  const broker::Context& context = call.broker.context;
  const http::Request& request = call.exchange.request();
  console::make_inert(call.exchange);
  CO_TRY(console::check_origin(context, request));
  const std::string body = CO_TRY(co_await call.exchange.read_body(max_sign_in_body));
  const std::string owner = CO_TRY(owner_proved_by(call, body));
  const std::int64_t now_ms = unix_time_ms();
  const auto opened = CO_TRY(co_await call.broker.sessions.open(owner, now_ms));
  log::info("signed_in", {{"owner", owner}});
  call.exchange.impose_header("Set-Cookie", console::cookie_for(context, request, opened.cookie));
  co_return co_await call.reply(
      201, json::Object{{"owner", owner},
                        {"csrfToken", opened.csrf_token},
                        {"expiresAt", format_time(now_ms + broker::Sessions::lifetime_ms)}});
}

Async<Result<>> sign_out(Call& call) {
  if (!call.session)
    co_return fail(Errc::invalid_request, "this call came with a token, and has no session to end");
  call.attendance.clear();  // Or it would be hung up on, with the session's other calls.
  call.exchange.impose_header(
      "Set-Cookie", console::cookie_for(call.broker.context, call.exchange.request(), ""));
  CO_TRY(co_await call.broker.sessions.close(*call.session));
  co_return co_await call.reply_empty();
}

Async<Result<>> issue_ticket(Call& call) {
  broker::Context& context = call.broker.context;
  if (call.session)
    co_return fail(Errc::forbidden, "a session cannot begin another; that takes a token");
  if (!call.is_member && call.owner != broker::operator_owner) {
    co_return fail(Errc::invalid_request,
                   "leave out Berth-Owner (--owner): the operator's console shows every member's "
                   "things. To sign in as a member, use that member's token");
  }
  CO_TRY(context.open_side_port());
  const std::int64_t now_ms = unix_time_ms();
  json::Object view{{"ticket", call.broker.sessions.issue_ticket(call.owner, now_ms)},
                    {"expiresAt", format_time(now_ms + broker::Sessions::ticket_lifetime_ms)}};
  if (context.side_port != 0) view["brokerUrl"] = format("http://127.0.0.1:{}", context.side_port);
  if (!context.console_url.empty()) view["brokerUrl"] = context.console_url;
  co_return co_await call.reply(201, std::move(view));
}

}  // namespace

std::span<const Route> session_routes() {
  static constexpr std::array routes{
      Route{"POST", "/v1/session", "", sign_in, true},
      Route{"DELETE", "/v1/session", "", sign_out},
      Route{"POST", "/v1/session/tickets", "", issue_ticket},
  };
  return routes;
}

}  // namespace berth::api
