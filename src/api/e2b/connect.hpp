#pragma once

#include "http/server.hpp"
#include "json/json.hpp"

// The Connect RPC protocol, with its JSON codec.
namespace berth::api::e2b {

// An unknown user is `unauthorized` there.
Error as_envd_would(const Error& error, std::string_view user);

Async<> refuse_unary(http::Exchange& exchange, const Error& error);

// A streaming call.
class Stream {
 public:
  explicit Stream(http::Exchange& exchange) : exchange_(exchange) {}

  // Nothing at the end of the request.
  Async<Result<std::optional<json::Value>>> receive();
  // For a request that has one message.
  Async<Result<json::Value>> receive_only();

  // Messages go out together, at the next `flush` or `end`.
  void add(std::string_view json);
  Async<Result<>> flush();
  Async<Result<>> end(const std::optional<Error>& error = std::nullopt);

 private:
  http::Exchange& exchange_;
  std::string received_;
  std::string unsent_;
};

}  // namespace berth::api::e2b
