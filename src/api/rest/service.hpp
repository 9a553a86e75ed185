#pragma once

#include <string>
#include <vector>

#include "broker/broker.hpp"
#include "http/server.hpp"

namespace berth::api {

// The REST API, and previews under their own host names. The caller sets the timeouts and limits.
http::Service make_service(broker::Broker& broker);
http::Service make_preview_service(broker::Broker& broker);

// "METHOD /path/{parameter}" for each route.
std::vector<std::string> list_routes();

}  // namespace berth::api
