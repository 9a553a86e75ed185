#include "api/access.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::api {

std::optional<broker::Caller> holder_of(const broker::Context& context, std::string_view token) {
  if (equal_in_constant_time(context.operator_token, token))
    return broker::Caller{std::string(broker::operator_owner)};
  if (auto member = context.members.owner_of(token))
    return broker::Caller{std::move(*member), true};
  const auto decoded = token.starts_with("e2b_") ? from_hex(token.substr(4)) : std::nullopt;
  return decoded ? holder_of(context, *decoded) : std::nullopt;
}

Result<broker::Caller> identify(const broker::Context& context, const http::Request& request) {
  constexpr std::string_view scheme = "Bearer ";
  const auto header = http::find_header(request.headers, "Authorization").value_or("");
  if (!equal_ignoring_case(header.substr(0, scheme.size()), scheme)) {
    return fail(Errc::unauthorized,
                "send the header `Authorization: Bearer $SANDBOX_BROKER_TOKEN`");
  }
  if (auto caller = holder_of(context, trim(header.substr(scheme.size())))) return *caller;
  return fail(Errc::unauthorized,
              "this broker does not know that token; check SANDBOX_BROKER_TOKEN");
}

Result<broker::Caller> authenticate(const broker::Context& context, const http::Request& request) {
  broker::Caller caller = TRY(identify(context, request));
  const std::string owner(http::find_header(request.headers, "Berth-Owner").value_or(caller.owner));
  if (owner == caller.owner) return caller;
  if (caller.is_member) return fail(Errc::forbidden, "only the operator may act for another owner");
  return broker::Caller{TRY(context.members.find_active(owner)).name};
}

Result<std::shared_ptr<void>> attend(broker::Context& context, const std::string& owner,
                                     const http::Exchange& exchange) {
  if (owner == broker::operator_owner) return nullptr;
  // A copy, since a WebSocket takes the socket over and may close it.
  const auto socket = std::make_shared<UniqueFd>(
      TRY(own(::fcntl(exchange.socket(), F_DUPFD_CLOEXEC, 0), "copy a descriptor")));
  return context.members.attend(owner, [socket] { ::shutdown(socket->get(), SHUT_RDWR); });
}

}  // namespace berth::api
