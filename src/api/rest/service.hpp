#pragma once

#include <string>
#include <vector>

#include "broker/broker.hpp"
#include "http/server.hpp"

namespace berth::api {

Async<> serve_rest(broker::Broker& broker, http::Exchange& exchange);

// With a problem document.
Async<> refuse(http::Exchange& exchange, Error error);

// "METHOD /path/{parameter}" for each route.
std::vector<std::string> list_routes();

}  // namespace berth::api
