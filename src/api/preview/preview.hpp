#pragma once

#include "broker/broker.hpp"
#include "broker/previews.hpp"
#include "http/server.hpp"

namespace berth::api {

// Checks the request's credential, and passes it to the server in the sandbox as if it had been
// made there, to localhost:PORT.
Async<Result<>> serve_preview(broker::Broker& broker, http::Exchange& exchange,
                              const broker::Preview& preview);

inline constexpr std::string_view preview_parameter = "berth_token";

}  // namespace berth::api
