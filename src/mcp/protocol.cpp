#include "mcp/protocol.hpp"

#include <algorithm>
#include <array>

#include "base/install.hpp"
#include "base/text.hpp"
#include "json/parts.hpp"

namespace berth::mcp {
namespace {

constexpr auto versions =
    std::to_array<std::string_view>({"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"});
constexpr std::size_t max_batch = 100;

// NOLINTNEXTLINE(performance-enum-size): they are written out as they are.
enum class Code : int {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
};

json::Value success(const json::Value& id, json::Object result) {
  return json::Object{{"jsonrpc", "2.0"}, {"id", id}, {"result", std::move(result)}};
}

json::Value failure(const json::Value& id, Code code, std::string_view message) {
  const json::Object error{{"code", std::to_underlying(code)}, {"message", to_utf8(message)}};
  return json::Object{{"jsonrpc", "2.0"}, {"id", id}, {"error", error}};
}

json::Object welcome(std::string_view wanted) {
  return {{"protocolVersion", is_known_version(wanted) ? wanted : versions.front()},
          {"capabilities", json::Object{{"tools", json::Object{}}}},
          {"serverInfo", json::Object{{"name", "berth"}, {"version", version()}}},
          {"instructions", instructions}};
}

Async<std::optional<json::Value>> answer_one(const Server& server, const json::Value& message) {
  const json::Value& id = json::at(message, {"id"});
  const json::Value& parameters = json::at(message, {"params"});
  const std::string method = json::text_at(message, {"method"});
  const bool is_response =
      !json::at(message, {"result"}).is_null() || !json::at(message, {"error"}).is_null();
  if (json::at(message, {"jsonrpc"}) != "2.0" || (method.empty() && !is_response) ||
      id.is_structured())
    co_return failure(id.is_structured() ? nullptr : id, Code::invalid_request,
                      "that is not a JSON-RPC 2.0 message");
  if (method == "notifications/cancelled")
    co_await server.cancel(json::at(parameters, {"requestId"}));
  if (id.is_null() || is_response) co_return std::nullopt;

  if (method == "initialize")
    co_return success(id, welcome(json::text_at(parameters, {"protocolVersion"})));
  if (method == "ping") co_return success(id, {});
  if (method == "tools/list") co_return success(id, {{"tools", tools()}});
  if (method != "tools/call")
    co_return failure(id, Code::method_not_found,
                      format("berth has only tools, and no {}", quote(method)));

  ToolCall call{id, json::text_at(parameters, {"name"}), json::at(parameters, {"arguments"})};
  if (call.arguments.is_null()) call.arguments = json::Object{};
  const auto is_named = [&](const json::Value& tool) {
    return json::text_at(tool, {"name"}) == call.name;
  };
  if (std::ranges::none_of(tools(), is_named))
    co_return failure(id, Code::invalid_params, format("there is no tool {}", quote(call.name)));
  auto result = co_await server.call(call);
  if (!result) co_return std::nullopt;
  co_return success(id, std::move(*result));
}

}  // namespace

Async<std::optional<json::Value>> answer(const Server& server, const json::Value& message) {
  const json::Array* batch = message.if_array();
  if (batch == nullptr || batch->empty()) co_return co_await answer_one(server, message);
  if (batch->size() > max_batch)
    co_return failure(nullptr, Code::invalid_request,
                      format("a batch may have {} messages at most", max_batch));
  json::Array replies;
  std::size_t bytes = 0;
  for (const json::Value& each : *batch) {
    if (const json::Value& id = json::at(each, {"id"});
        bytes > max_message_bytes && !id.is_null()) {
      replies.push_back(failure(id.is_structured() ? nullptr : id, Code::invalid_request,
                                format("not run: a batch's replies may have {}; send it again",
                                       human_size(max_message_bytes))));
    } else if (auto reply = co_await answer_one(server, each)) {
      bytes += json::serialize(*reply).size();
      replies.push_back(std::move(*reply));
    }
  }
  if (replies.empty()) co_return std::nullopt;
  co_return json::Value(std::move(replies));
}

json::Value unreadable(std::string text, std::string_view reason) {
  // JavaScript writes half a surrogate pair as an escape, and its caller would wait for a reply.
  for (std::size_t at = 0; (at = text.find("\\u", at)) < text.size() - 2 && text.size() > 2;
       at += 2)
    text[at + 2] = '0';
  const json::Value mended = json::parse(text).value_or(nullptr);
  const json::Value& id = json::at(mended, {"id"});
  return failure(id.is_structured() ? nullptr : id, Code::parse_error,
                 format("the message is {}", reason));
}

bool is_known_version(std::string_view version) {
  return std::ranges::count(versions, version) > 0;
}

json::Object text_result(std::string_view text) {
  json::Array content;
  content.emplace_back(json::Object{{"type", "text"}, {"text", to_utf8(text)}});
  return {{"content", std::move(content)}};
}

json::Object error_result(std::string_view text) {
  json::Object result = text_result(text);
  result["isError"] = true;
  return result;
}

}  // namespace berth::mcp
