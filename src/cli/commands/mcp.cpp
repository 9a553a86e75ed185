#include <unistd.h>

#include <set>

#include "async/event.hpp"
#include "async/ration.hpp"
#include "base/defer.hpp"
#include "base/install.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "cli/builds.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/standard_stream.hpp"
#include "mcp/protocol.hpp"

namespace berth::cli {
namespace {

constexpr int most_calls_at_once = 64;
constexpr int most_messages_at_once = 1024;

// Answers what it can by itself, and passes each tool's call on to the broker's /mcp.
class Mcp final : public Command {
  void describe(Syntax& syntax) override {
    syntax.flag("--local", is_local_, "Use the private broker, and start it if need be");
    syntax.option("--sandbox", "NAME", into_field(request_, "name"),
                  "Get or create this one. Default mcp");
    add_sandbox_options(syntax, request_);
    syntax.details = R"(
An MCP client runs this. Without --local it needs SANDBOX_BROKER_URL and
SANDBOX_BROKER_TOKEN. Nothing is created until a tool is used, and the sandbox and its
files are still there for the next session.

Example:
  {"mcpServers": {"berth": {"command": "berth", "args": ["mcp", "--local"]}}}
)";
  }

  Async<Result<Exit>> run() override {
    StandardStream input(STDIN_FILENO);
    std::string buffer(256 * kib, '\0');
    std::string line;
    bool is_too_long = false;
    while (const std::size_t size = (co_await input.read_some(buffer)).value_or(0)) {
      for (std::string_view rest(buffer.data(), size); !rest.empty();) {
        const std::string_view part = rest.substr(0, rest.find('\n'));
        const bool ends_line = part.size() < rest.size();
        rest.remove_prefix(part.size() + (ends_line ? 1 : 0));
        is_too_long = is_too_long || line.size() + part.size() > mcp::max_message_bytes;
        if (!is_too_long) line += part;
        if (!ends_line) continue;
        if (std::exchange(is_too_long, false)) {
          co_await send(
              mcp::unreadable("", format("longer than {}", human_size(mcp::max_message_bytes))));
        } else {
          co_await begin(std::move(line));
        }
        line.clear();
      }
    }
    if (!is_too_long) co_await begin(std::move(line));
    co_await one_ended_.until([this] { return under_way_ == 0; });
    co_return success;
  }

  Async<> begin(std::string line) {
    if (trim(line).empty()) co_return;
    co_await one_ended_.until([this] { return under_way_ < most_messages_at_once; });
    ++under_way_;
    async::spawn(answer(std::move(line)));
  }

  Async<> answer(std::string line) {
    const Defer end([this] {
      --under_way_;
      one_ended_.notify();
    });
    const auto message = json::parse(line);
    const auto reply = message ? co_await mcp::answer(server_, *message)
                               : mcp::unreadable(line, message.error().message);
    if (reply) co_await send(*reply);
  }

  Async<> send(const json::Value& message) {
    const std::string line = json::serialize(message) + "\n";
    const auto turn = co_await writing_.lock();
    ignore(co_await output_.write(line));
  }

  [[nodiscard]] Result<Broker> find_broker() const {
    for (const char* name : {"SANDBOX_BROKER_URL", "SANDBOX_BROKER_TOKEN"}) {
      if (is_local_ || !trim(environment_variable(name).value_or("")).empty()) continue;
      return fail(Errc::unavailable,
                  "Sandboxes are not enabled: {} is not set. To enable them, set both "
                  "SANDBOX_BROKER_URL and SANDBOX_BROKER_TOKEN for this MCP server, or run it as "
                  "`berth mcp --local`.",
                  name);
    }
    Broker broker = TRY(is_local_ ? Broker::find_private() : Broker::find());
    broker.add_header("Mcp-Session-Id", session_);
    return broker;
  }

  [[nodiscard]] std::string route() const {
    return with_query("/mcp", "sandbox", text_at(request_, "name"));
  }

  Async<Result<json::Object>> pass_on(const mcp::ToolCall& call, const std::string& key) {
    Broker broker = CO_TRY(find_broker());
    // Each time, or a sandbox that was removed meanwhile would come back without its options.
    if (request_.size() > 1) {
      json::Object request = request_;
      CO_TRY(co_await add_profile(broker, request));
      CO_TRY(co_await broker.call("POST", "/v1/sandboxes", std::move(request)));
    }
    if (!wanted_.contains(key)) co_return json::Object{};
    const json::Object message{
        {"jsonrpc", "2.0"},
        {"id", call.id},
        {"method", "tools/call"},
        {"params", json::Object{{"name", call.name}, {"arguments", call.arguments}}}};
    const json::Object reply = CO_TRY(co_await broker.call("POST", route(), message));
    if (reply.contains("result")) co_return object_at(reply, "result");
    co_return fail(Errc::protocol_error, "the broker refused the call: {}",
                   text_at(object_at(reply, "error"), "message"));
  }

  Async<std::optional<json::Object>> use_tool(const mcp::ToolCall& call) {
    const std::string key = json::serialize(call.id);
    wanted_.insert(key);
    const auto place = co_await places_.enter();
    const auto result = co_await pass_on(call, key);
    if (wanted_.erase(key) == 0) co_return std::nullopt;
    co_return result ? *result : mcp::error_result(result.error().message);
  }

  Async<> cancel(const json::Value& id) {
    if (wanted_.erase(json::serialize(id)) == 0) co_return;
    auto broker = find_broker();
    const json::Object message{{"jsonrpc", "2.0"},
                               {"method", "notifications/cancelled"},
                               {"params", json::Object{{"requestId", id}}}};
    if (broker) ignore(co_await broker->call("POST", route(), message));
  }

  bool is_local_ = false;
  json::Object request_{{"name", "mcp"}};
  const std::string session_ = random_hex(8);
  const mcp::Server server_{.call = [this](const mcp::ToolCall& call) { return use_tool(call); },
                            .cancel = [this](const json::Value& id) { return cancel(id); }};
  std::set<std::string> wanted_;  // The ids of calls that are under way, and not cancelled.
  StandardStream output_{STDOUT_FILENO};
  async::Mutex writing_;
  async::Semaphore places_{most_calls_at_once};
  int under_way_ = 0;
  async::Event one_ended_;
};

}  // namespace

std::unique_ptr<Command> make_mcp() {
  return std::make_unique<Mcp>();
}

}  // namespace berth::cli
