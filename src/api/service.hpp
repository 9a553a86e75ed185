#pragma once

#include "broker/broker.hpp"
#include "http/server.hpp"

namespace berth::api {

enum class Door : std::uint8_t {
  plain,
  secure,
  side,  // The port that a private broker opens when asked. It has no REST API.
};

// REST, MCP and E2B, and previews under their own host names. The caller sets the timeouts and
// limits.
http::Service make_service(broker::Broker& broker, Door door);

}  // namespace berth::api
