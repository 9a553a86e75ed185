#include "cli/broker.hpp"

#include "base/encoding.hpp"
#include "base/install.hpp"
#include "base/text.hpp"
#include "cli/private_broker.hpp"

namespace berth::cli {
namespace {

constexpr std::size_t max_reply_bytes = 64 * mib;

std::optional<std::string> acting_for;

Failure refusal(int status, std::string_view body) {
  const auto problem = parse_reply(body);
  if (problem && problem->contains("detail")) return failure_of(*problem);
  return fail(Errc::protocol_error, "the reply (HTTP {}) is not a broker's; check {}", status,
              "SANDBOX_BROKER_URL");
}

// Reads a reply up to its body, unless it is a refusal.
Async<Result<>> receive_success(http::Client& client) {
  const auto response = co_await client.receive();
  if (!response) {
    co_return fail(response.error().code, "the broker did not answer: {}",
                   response.error().message);
  }
  if (response->status / 100 == 2) co_return Result<>{};
  const auto body = co_await client.read_body(max_reply_bytes);
  co_return refusal(response->status, body.value_or(""));
}

}  // namespace

std::string sandbox_route(std::string_view sandbox) {
  return "/v1/sandboxes/" + percent_encode(sandbox);
}

std::string process_route(std::string_view sandbox, std::string_view id) {
  return sandbox_route(sandbox) + "/processes/" + percent_encode(id);
}

std::string image_route(std::string_view image) {
  return "/v1/images/" + percent_encode(image);
}

std::string agent_route(std::string_view agent) {
  return "/v1/agents/" + percent_encode(agent);
}

std::string build_route(std::string_view id) {
  return "/v1/builds/" + percent_encode(id);
}

std::string with_query(std::string_view route, std::string_view name, std::string_view value) {
  if (value.empty()) return std::string(route);
  return format("{}{}{}={}", route, route.contains('?') ? '&' : '?', name, percent_encode(value));
}

void Broker::act_for(std::string owner) {
  acting_for = std::move(owner);
}

bool Broker::acts_for_member() {
  return acting_for.has_value();
}

Result<std::vector<std::string>> Broker::own_command() {
  std::vector words{TRY(installed_program("bin/berth"))};
  if (acting_for) words.push_back("--owner=" + *acting_for);
  return words;
}

Result<Broker> Broker::find() {
  if (auto endpoint = TRY(configured_endpoint())) return Broker(std::move(*endpoint));
  return find_private();
}

void Broker::add_header(std::string name, std::string value) {
  headers_.emplace_back(std::move(name), std::move(value));
}

Result<Broker> Broker::find_private() {
  const auto broker = TRY(PrivateBroker::locate());
  auto socket = TRY(broker.connect_or_start());
  auto endpoint = TRY(broker.endpoint());
  return Broker(std::move(endpoint), std::move(socket));
}

Async<Result<json::Object>> Broker::call(std::string_view method, std::string_view route,
                                         std::optional<json::Object> body) {
  const auto client = CO_TRY(connect());
  const auto head = request(method, route, body ? "application/json" : "");
  const std::string text = body ? json::serialize(std::move(*body)) : "";
  ignore(co_await client->send(head, text));  // If that failed, the reply says why.
  co_return co_await receive_reply(*client);
}

Async<Result<json::Array>> Broker::list(std::string_view route) {
  json::Array items;
  std::string cursor;
  do {
    const auto page = CO_TRY(co_await call("GET", with_query(route, "cursor", cursor)));
    for (const auto& item : array_at(page, "items")) items.push_back(item);
    cursor = text_at(page, "nextCursor");
  } while (!cursor.empty());
  co_return items;
}

Async<Result<std::unique_ptr<http::WebSocket>>> Broker::open_websocket(std::string_view route) {
  const auto client = CO_TRY(connect());
  auto upgrade = co_await client->upgrade(request("GET", route));
  if (!upgrade) {
    co_return fail(upgrade.error().code, "the broker did not answer: {}", upgrade.error().message);
  }
  if (!upgrade->socket) co_return refusal(upgrade->refusal.status, upgrade->body);
  co_return std::move(upgrade->socket);
}

Async<Result<std::unique_ptr<http::Client>>> Broker::begin_download(std::string_view route) {
  auto client = CO_TRY(connect());
  CO_TRY(co_await client->send(request("GET", route)));
  CO_TRY(co_await receive_success(*client));
  co_return client;
}

Async<Result<std::unique_ptr<http::Client>>> Broker::begin_upload(std::string_view route,
                                                                  std::string_view content_type,
                                                                  http::BodyLength length) {
  auto client = CO_TRY(connect());
  CO_TRY(co_await client->begin(request("PUT", route, content_type), length));
  co_return client;
}

Result<std::unique_ptr<http::Client>> Broker::connect() {
  if (!spare_) spare_ = TRY(endpoint_.connect());
  return std::make_unique<http::Client>(std::move(spare_));
}

http::Request Broker::request(std::string_view method, std::string_view route,
                              std::string_view content_type) const {
  const std::string port =
      endpoint_.port == (endpoint_.is_secure ? "443" : "80") ? "" : ":" + endpoint_.port;
  http::Request request{
      .method = std::string(method),
      .target = endpoint_.prefix + std::string(route),
      .headers = {{"Host", endpoint_.host + port}, {"Authorization", "Bearer " + endpoint_.token}}};
  request.headers.insert(request.headers.end(), headers_.begin(), headers_.end());
  if (acting_for) request.headers.emplace_back("Berth-Owner", printable(*acting_for));
  if (!content_type.empty()) request.headers.emplace_back("Content-Type", content_type);
  return request;
}

Async<Result<json::Object>> receive_reply(http::Client& client) {
  CO_TRY(co_await receive_success(client));
  const std::string body = CO_TRY(co_await client.read_body(max_reply_bytes));
  co_return body.empty() ? json::Object() : parse_reply(body);
}

}  // namespace berth::cli
