#pragma once

#include <string>
#include <vector>

#include "broker/broker.hpp"
#include "http/server.hpp"

namespace berth::api {

// The REST API. The caller sets the service's timeouts and limits.
http::Service make_rest_service(broker::Broker& broker, std::string token);

// "METHOD /path/{parameter}" for each route.
std::vector<std::string> list_routes();

}  // namespace berth::api
