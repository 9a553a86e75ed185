#pragma once

#include "api/console/pages.hpp"
#include "broker/broker.hpp"
#include "http/server.hpp"

namespace berth::api {

// REST, MCP, E2B and the console, and previews under their own host names. The caller sets the
// timeouts and limits.
http::Service make_service(broker::Broker& broker, const console::Pages& pages);

}  // namespace berth::api
