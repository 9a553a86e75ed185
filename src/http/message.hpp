#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace berth::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

std::optional<std::string_view> find_header(const Headers& headers, std::string_view name);
void remove_header(Headers& headers, std::string_view name);
void set_header(Headers& headers, std::string_view name, std::string value);

struct Request {
  std::string method;
  std::string target;  // The path and query, percent-encoded.
  Headers headers;
  bool is_http_1_0 = false;  // As many proxies speak it: no chunks, and one request a connection.
};

struct Response {
  int status = 200;
  Headers headers;
};

// How long a streamed body is. One of unknown length is sent in chunks.
using BodyLength = std::optional<std::uint64_t>;

std::string_view reason_phrase(int status);

}  // namespace berth::http
