#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "async/async.hpp"
#include "cli/endpoint.hpp"
#include "cli/fields.hpp"
#include "http/client.hpp"

namespace berth::cli {

std::string sandbox_route(std::string_view sandbox);
std::string process_route(std::string_view sandbox, std::string_view id);
std::string image_route(std::string_view image);
std::string agent_route(std::string_view agent);
std::string build_route(std::string_view id);

// Adds a query parameter, unless its value is empty.
std::string with_query(std::string_view route, std::string_view name, std::string_view value);

// A client of the HTTP API. A problem document becomes an Error with the same code. Each call has
// a connection to itself, so calls may overlap.
class Broker {
 public:
  // The broker that the environment names, or else the private one, started if need be.
  static Result<Broker> find();

  static Result<Broker> find_private();

  // Every later call is about this member's things.
  static void act_for(std::string owner);
  static bool acts_for_member();

  // The words that run this berth again, acting for the same owner.
  static Result<std::vector<std::string>> own_command();

  // The first call uses `socket`, if there is one.
  explicit Broker(Endpoint endpoint, UniqueFd socket = {})
      : endpoint_(std::move(endpoint)), spare_(std::move(socket)) {}

  [[nodiscard]] const std::string& url() const { return endpoint_.url; }

  [[nodiscard]] const Endpoint& endpoint() const { return endpoint_; }

  // For every later call.
  void add_header(std::string name, std::string value);

  // A reply with no content is an empty object.
  Async<Result<json::Object>> call(std::string_view method, std::string_view route,
                                   std::optional<json::Object> body = {});

  // The items of every page.
  Async<Result<json::Array>> list(std::string_view route);

  Async<Result<std::unique_ptr<http::WebSocket>>> open_websocket(std::string_view route);

  // The reply's body is left to read.
  Async<Result<std::unique_ptr<http::Client>>> begin_download(std::string_view route);

  // The request's body is left to write; then comes `receive_reply`.
  Async<Result<std::unique_ptr<http::Client>>> begin_upload(std::string_view route,
                                                            std::string_view content_type,
                                                            http::BodyLength length);

 private:
  Result<std::unique_ptr<http::Client>> connect();
  [[nodiscard]] http::Request request(std::string_view method, std::string_view route,
                                      std::string_view content_type = {}) const;

  Endpoint endpoint_;
  UniqueFd spare_;
  http::Headers headers_;
};

Async<Result<json::Object>> receive_reply(http::Client& client);

}  // namespace berth::cli
