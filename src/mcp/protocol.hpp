#pragma once

#include <functional>
#include <optional>

#include "async/async.hpp"
#include "json/json.hpp"

// The Model Context Protocol's messages, whatever carries them. All but a tool's call is answered
// here, with no broker and no machine.
namespace berth::mcp {

inline constexpr std::size_t max_message_bytes = 16 * mib;

struct ToolCall {
  json::Value id;
  std::string name;
  json::Value arguments;
};

struct Server {
  // Nothing if it was cancelled.
  std::function<Async<std::optional<json::Object>>(const ToolCall&)> call;
  std::function<Async<>(const json::Value& id)> cancel;
};

// Nothing for a notification.
Async<std::optional<json::Value>> answer(const Server& server, const json::Value& message);

// For text that is no message at all.
json::Value unreadable(std::string text, std::string_view reason);

bool is_known_version(std::string_view version);

// A tool's result.
json::Object text_result(std::string_view text);
json::Object error_result(std::string_view text);

const json::Array& tools();
extern const std::string_view instructions;

}  // namespace berth::mcp
