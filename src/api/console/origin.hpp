#pragma once

#include "broker/context.hpp"
#include "http/message.hpp"

// Whether a browser's request comes from the console, and not from some other page.
namespace berth::api::console {

// Anyone can point a name of theirs at this host, and so share an origin with the broker. That
// takes a name, and fails with TLS; so without TLS, the only names are localhost and console_url's.
Result<> check_host(const broker::Context& context, const http::Request& request);

// That, and the page which the browser says made the request. Only a plain GET may name none.
Result<> check_origin(const broker::Context& context, const http::Request& request);

}  // namespace berth::api::console
