#include "api/access.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "api/console/session.hpp"
#include "async/alarm.hpp"
#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::api {
namespace {

std::optional<std::string_view> bearer_token(const http::Request& request) {
  constexpr std::string_view scheme = "Bearer ";
  const auto header = header_of(request, "Authorization");
  if (!equal_ignoring_case(header.substr(0, scheme.size()), scheme)) return std::nullopt;
  return trim(header.substr(scheme.size()));
}

Result<std::function<void()>> hanging_up(const http::Exchange& exchange) {
  // A copy, since a WebSocket takes the socket over and may close it.
  const auto socket = std::make_shared<UniqueFd>(
      TRY(own(::fcntl(exchange.socket(), F_DUPFD_CLOEXEC, 0), "copy a descriptor")));
  return [socket] { ::shutdown(socket->get(), SHUT_RDWR); };
}

}  // namespace

std::optional<broker::Caller> holder_of(const broker::Context& context, std::string_view token) {
  if (equal_in_constant_time(context.operator_token, token))
    return broker::Caller{std::string(broker::operator_owner)};
  if (auto member = context.members.owner_of(token))
    return broker::Caller{std::move(*member), true};
  const auto decoded = token.starts_with("e2b_") ? from_hex(token.substr(4)) : std::nullopt;
  return decoded ? holder_of(context, *decoded) : std::nullopt;
}

Result<broker::Caller> identify(const broker::Context& context, const http::Request& request) {
  const auto token = bearer_token(request);
  if (!token) {
    return fail(Errc::unauthorized,
                "send the header `Authorization: Bearer $SANDBOX_BROKER_TOKEN`");
  }
  if (auto caller = holder_of(context, *token)) return *caller;
  return fail(Errc::unauthorized,
              "this broker does not know that token; check SANDBOX_BROKER_TOKEN");
}

Result<Admitted> admit(broker::Broker& broker, http::Exchange& exchange) {
  broker::Context& context = broker.context;
  const http::Request& request = exchange.request();
  Admitted admitted;
  std::optional<std::string> acts_for;
  // A proxy's own sign-in may have put some other Authorization on a browser's request.
  if (bearer_token(request) || !console::has_cookie(context, request)) {
    admitted.caller = TRY(identify(context, request));
    acts_for = http::find_header(request.headers, "Berth-Owner");
  } else {
    console::make_inert(exchange);
    const console::Visitor visitor = TRY(console::recognise(broker, request));
    const store::SessionRecord& session = admitted.session.emplace(visitor.session);
    admitted.caller = {session.owner, session.owner != broker::operator_owner};
    acts_for = visitor.acts_for;
    const auto hang_up = TRY(hanging_up(exchange));
    admitted.attendance = {
        broker.sessions.attend(session, hang_up),
        std::make_shared<async::Alarm>(Milliseconds(session.expires_ms - unix_time_ms()), hang_up)};
  }

  if (acts_for && *acts_for != admitted.caller.owner) {
    if (admitted.caller.is_member)
      return fail(Errc::forbidden, "only the operator may act for another owner");
    admitted.caller = {TRY(context.members.find_active(*acts_for)).name};
  }
  admitted.attendance.push_back(TRY(attend(context, admitted.caller.owner, exchange)));
  return admitted;
}

Result<std::shared_ptr<void>> attend(broker::Context& context, const std::string& owner,
                                     const http::Exchange& exchange) {
  if (owner == broker::operator_owner) return nullptr;
  return context.members.attend(owner, TRY(hanging_up(exchange)));
}

}  // namespace berth::api
