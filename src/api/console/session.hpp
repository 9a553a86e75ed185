#pragma once

#include "api/routing.hpp"
#include "broker/broker.hpp"

// How a browser shows that it is signed in.
namespace berth::api::console {

// A link and a WebSocket can carry no header, so a session's requests may have these in the query.
inline constexpr std::string_view query_parameters = "csrfToken owner";

bool has_cookie(const broker::Context& context, const http::Request& request);

// The value of Set-Cookie, in reply to a request from the console. An empty `value` removes it.
std::string cookie_for(const broker::Context& context, const http::Request& request,
                       std::string_view value);

struct Visitor {
  store::SessionRecord session;
  std::optional<std::string> acts_for;
};

// Needs the cookie, the CSRF token, and the console's own origin.
Result<Visitor> recognise(const broker::Broker& broker, const http::Request& request);

// Keeps a browser from rendering, embedding or storing the response, which may be a sandbox's file.
void make_inert(http::Exchange& exchange);

}  // namespace berth::api::console
