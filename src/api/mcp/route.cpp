#include "api/mcp/route.hpp"

#include <array>

#include "api/mcp/tools.hpp"
#include "base/encoding.hpp"
#include "base/random.hpp"

namespace berth::api::mcp {
namespace {

constexpr std::string_view session_header = "Mcp-Session-Id";

// By owner, session and request.
std::multimap<std::string, Use*>& uses_under_way() {
  static std::multimap<std::string, Use*> uses;
  return uses;
}

void cancel(Use& use) {
  use.is_cancelled = true;
  if (use.on_cancel) use.on_cancel();
}

Async<std::optional<json::Object>> use_tool(Call& call, const berth::mcp::ToolCall& asked,
                                            const std::string& session, const std::string& key) {
  static const std::map<std::string, Outcome (*)(Use&)> tools{{"shell", shell},
                                                              {"process", process},
                                                              {"screenshot", screenshot},
                                                              {"preview_url", preview_url},
                                                              {"read_file", read_file},
                                                              {"write_file", write_file},
                                                              {"edit_file", edit_file},
                                                              {"glob", glob},
                                                              {"grep", grep},
                                                              {"checkpoint", checkpoint},
                                                              {"diff", diff},
                                                              {"rollback", rollback}};
  Use use{call, Fields(asked.arguments), session.empty() ? "mcp" : "mcp-" + session};
  const auto entry = uses_under_way().emplace(key, &use);
  const Defer leave([&] { uses_under_way().erase(entry); });
  const auto watch = call.exchange.on_hangup([&] { cancel(use); });
  auto result = co_await tools.at(asked.name)(use);
  if (use.is_cancelled) co_return std::nullopt;
  json::Object reply =
      result ? std::move(*result) : berth::mcp::error_result(result.error().message);
  if (use.was_stopped && use.was_stopped->lifecycle().is_awake()) {
    reply["content"].get_array().emplace_back(json::Object{
        {"type", "text"},
        {"text", "berth: the sandbox had stopped, so its processes and /tmp are gone"}});
  }
  co_return reply;
}

Async<Result<>> serve(Call& call) {
  const http::Request& request = call.exchange.request();
  const std::string_view origin = header_of(request, "Origin");
  if (!origin.empty() && !origin.ends_with(format("://{}", header_of(request, "Host"))))
    co_return fail(Errc::forbidden, "another site's page may not use MCP here");
  const std::string_view version = header_of(request, "MCP-Protocol-Version");
  if (!version.empty() && !berth::mcp::is_known_version(version))
    co_return fail(Errc::invalid_request, "berth does not speak version {} of MCP", quote(version));
  const std::string session(header_of(request, session_header));
  if (session.size() > 32 || !from_hex(session))
    co_return fail(Errc::invalid_request, "{} must be the one that initialize gave",
                   session_header);

  const std::string body = CO_TRY(co_await call.exchange.read_body(berth::mcp::max_message_bytes));
  const auto message = json::parse(body);
  if (!message)
    co_return co_await call.reply(400, berth::mcp::unreadable(body, message.error().message));
  const auto key_of = [&](const json::Value& id) {
    return format("{} {} {}", call.owner, session, json::serialize(id));
  };
  const berth::mcp::Server server{
      .call = [&](const berth::mcp::ToolCall& asked) -> Async<std::optional<json::Object>> {
        co_return co_await use_tool(call, asked, session, key_of(asked.id));
      },
      .cancel = [&](const json::Value& id) -> Async<> {
        for (auto [entry, end] = uses_under_way().equal_range(key_of(id)); entry != end; ++entry)
          cancel(*entry->second);
        co_return;
      }};
  const auto reply = co_await berth::mcp::answer(server, *message);
  const bool was_request = message->is_object() && message->get_object().contains("method") &&
                           message->get_object().contains("id");
  if (!reply && was_request)
    co_return co_await call.exchange.respond({200, {{"Content-Type", "text/event-stream"}}});
  if (!reply) co_return co_await call.exchange.respond({202});
  http::Response response{200, {{"Content-Type", "application/json"}}};
  if (message->is_object() && Fields(*message).text("method") == "initialize")
    response.headers.emplace_back(session_header, random_hex(8));
  co_return co_await call.exchange.respond(response, json::serialize(*reply) + "\n");
}

}  // namespace

std::string Use::required_text(std::string_view key) {
  const auto text = arguments.text(key);
  if (!text) arguments.reject(key, "given, as a string");
  return text.value_or("");
}

Async<Result<broker::Sandboxes::Handle>> Use::sandbox() {
  CO_TRY(arguments.finish());
  const SandboxRequest request{.name = call.query_value("sandbox").value_or("mcp"),
                               .image = call.query_value("image"),
                               .workspace = call.query_value("workspace"),
                               .agent = call.query_value("agent")};
  // One that exists may have been made with another provider than the default.
  auto found = call.broker.sandboxes.find(call.owner, *request.name);
  if (!found || request.image || request.workspace || request.agent || !co_await (*found)->exists())
    found =
        CO_TRY(co_await call.broker.sandboxes.get_or_create(call.caller(), request, {})).sandbox;
  if ((*found)->state() == broker::State::stopped) was_stopped = *found;
  co_return found;
}

std::string Use::path_in(const std::optional<std::string>& given) {
  const std::string path = given.value_or(".");
  return path == "~" || path.starts_with("~/") ? "/work" + path.substr(1) : path;
}

json::Object image_result(std::string_view bytes, std::string_view type) {
  json::Array content;
  content.emplace_back(
      json::Object{{"type", "image"}, {"data", to_base64(bytes)}, {"mimeType", type}});
  return {{"content", std::move(content)}};
}

std::span<const Route> routes() {
  static constexpr std::array routes{Route{"POST", "/mcp", "sandbox image workspace agent", serve}};
  return routes;
}

}  // namespace berth::api::mcp
