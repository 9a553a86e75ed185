#pragma once

#include <string>
#include <string_view>

#include "async/async.hpp"
#include "http/message.hpp"

namespace berth::http {

// A whole request to someone else's service. No redirect is followed, so headers go nowhere else.
struct Fetch {
  std::string method;
  std::string url;
  Headers headers;
  std::string_view body;
  Milliseconds timeout{};
  bool is_repeatable = true;
  bool needs_http2 = false;  // As gRPC does, with or without TLS.

  std::string proxy;  // HOST:PORT, or empty for none, whatever the environment says.
  std::string proxy_authorization;
  std::string_view authorities;  // PEM, trusted as well as the system's.
};

struct Fetched {
  int status = 0;
  Headers headers;  // And trailers.
  std::string body;
};

inline constexpr std::size_t max_fetched_bytes = 32 * mib;

// By libcurl, on the event loop, with connections kept for the next call. After a failure, the
// request may have arrived all the same.
Async<Result<Fetched>> fetch(const Fetch& request);

}  // namespace berth::http
