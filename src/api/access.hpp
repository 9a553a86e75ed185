#pragma once

#include "broker/broker.hpp"
#include "http/server.hpp"

// Who is calling.
namespace berth::api {

// A token may also be written as "e2b_" and its bytes in hexadecimal, the only form of key that
// some E2B SDKs accept.
std::optional<broker::Caller> holder_of(const broker::Context& context, std::string_view token);

// By the bearer token alone.
Result<broker::Caller> identify(const broker::Context& context, const http::Request& request);

struct Admitted {
  broker::Caller caller;
  std::optional<store::SessionRecord> session;
  std::vector<std::shared_ptr<void>> attendance;  // While held, losing the credential hangs up.
};

// By that token or a console session, and then as the member whom the operator names in
// Berth-Owner.
Result<Admitted> admit(broker::Broker& broker, http::Exchange& exchange);

// While the result is held, replacing or revoking the owner's token ends the connection.
Result<std::shared_ptr<void>> attend(broker::Context& context, const std::string& owner,
                                     const http::Exchange& exchange);

}  // namespace berth::api
