#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/builds.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/workspaces.hpp"

namespace berth::cli {
namespace {

std::string change_route(std::string_view agent, std::string_view id) {
  return agent_route(agent) + "/changes/" + percent_encode(id);
}

std::string prebuild_state(const json::Object& prebuild) {
  if (!flag_at(prebuild, "enabled")) return "off";
  if (flag_at(prebuild, "paused")) return "paused";
  const std::string newest = text_at(object_at(prebuild, "newest"), "state");
  if (newest.empty()) return "on";
  return newest != "ready" && prebuild.contains("serving") ? "ready, next " + newest : newest;
}

Row agent_row(const json::Object& agent) {
  Row row{text_at(agent, "name")};
  std::int64_t waiting = 0;
  for (const char* name : {"memory", "skills"}) {
    const json::Object& folder = object_at(agent, name);
    row.push_back(format("{}, {} of {}", text_at(folder, "policy"),
                         human_size(number_at(folder, "sizeBytes")),
                         human_size(number_at(folder, "maxBytes"))));
    waiting += number_at(folder, "pendingChanges");
  }
  row.push_back(std::to_string(waiting));
  row.push_back(agent.contains("deployedAt") ? human_time(text_at(agent, "deployedAt")) : "-");
  row.push_back(prebuild_state(object_at(agent, "prebuild")));
  return row;
}

Result<> print_agents(const json::Array& agents, bool as_json) {
  return print_listing(
      agents, as_json,
      {{"NAME", "MEMORY", "SKILLS", "WAITING", "DEPLOYED", "PREBUILD"}, agent_row});
}

class AgentLs final : public Command {
  void describe(Syntax& syntax) override {
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
An agent comes to be by `berth deploy` or `berth agent set`, or when a sandbox is
created with --agent.

Example:
  berth agent ls
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    CO_TRY(print_agents(CO_TRY(co_await broker.list("/v1/agents")), as_json_));
    co_return success;
  }

  bool as_json_ = false;
};

Take into_max_bytes(json::Object& folder) {
  return [&folder](const std::string& word) -> Result<> {
    const auto size = parse_size(word);
    if (!(size > 0U)) return fail(Errc::invalid_request, "write a size such as 100KiB or 8MiB");
    folder["maxBytes"] = *size;
    return {};
  };
}

class AgentSet final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("AGENT", into(agent_));
    syntax.option("--memory", "POLICY", into_field(memory_, "policy"),
                  "write (the default), review or read-only");
    syntax.option("--skills", "POLICY", into_field(skills_, "policy"), "The same, for /skills");
    syntax.option("--memory-size", "SIZE", into_max_bytes(memory_),
                  "Limit /memory (default 64MiB)");
    syntax.option("--skills-size", "SIZE", into_max_bytes(skills_),
                  "Limit /skills (default 64MiB)");
    syntax.option("--prebuild", "on|off", std::bind_front(&AgentSet::take_toggle, this),
                  "Keep its repositories cloned and set up in advance");
    syntax.details = R"(
Under review, a sandbox's changes reach the agent's other sandboxes only once they are
approved.

Example:
  berth agent set coder --skills review --memory-size 1MiB
)";
  }

  Result<> take_toggle(const std::string& word) {
    if (word != "on" && word != "off") return fail(Errc::invalid_request, "write on or off");
    toggle_ = json::Object{{"enabled", word == "on"}};
    return {};
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    if (toggle_)
      print_notes(CO_TRY(co_await broker.call("PUT", agent_route(agent_) + "/prebuild", toggle_)));
    const json::Object request{{"memory", memory_}, {"skills", skills_}};
    json::Array agents;
    agents.emplace_back(CO_TRY(co_await broker.call("PUT", agent_route(agent_), request)));
    CO_TRY(print_agents(agents, false));
    co_return success;
  }

  std::string agent_;
  json::Object memory_;
  json::Object skills_;
  std::optional<json::Object> toggle_;
};

class AgentPrebuild final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("AGENT", into(agent_));
    syntax.details = R"(
Prints the build's id. If it fails, berth exits with 1, and the last good one goes on
serving.

Example:
  berth agent prebuild coder
)";
  }

  Async<Result<>> prebuild() const {
    auto broker = CO_TRY(Broker::find());
    const auto build = CO_TRY(co_await broker.call("POST", agent_route(agent_) + "/prebuild"));
    co_return print(printable(text_at(CO_TRY(co_await await_build(broker, build)), "id")) + "\n");
  }

  Async<Result<Exit>> run() override { co_return ending_of_build(co_await prebuild()); }

  std::string agent_;
};

Row change_row(const json::Object& change) {
  return {text_at(change, "id"), "/" + text_at(change, "folder"), text_at(change, "sandbox"),
          human_time(text_at(change, "createdAt"))};
}

class AgentChanges final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("AGENT", into(agent_));
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Each sandbox has one change waiting for each folder at most. When it changes more, the
change gets a new id, so what you approve is what you read.

Example:
  berth agent changes coder
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto items = CO_TRY(co_await broker.list(agent_route(agent_) + "/changes"));
    CO_TRY(print_listing(items, as_json_, {{"ID", "FOLDER", "SANDBOX", "CREATED"}, change_row}));
    co_return success;
  }

  std::string agent_;
  bool as_json_ = false;
};

class AgentDiff final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("AGENT", into(agent_));
    syntax.operand("ID", into(id_));
    style_.add_options(syntax);
    syntax.details = R"(
Example:
  berth agent diff coder 3f9a01c27be4
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    CO_TRY(co_await style_.print(broker, change_route(agent_, id_), ""));
    co_return success;
  }

  std::string agent_;
  std::string id_;
  DiffStyle style_;
};

template <bool Approves>
class AgentDecide final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("AGENT", into(agent_));
    syntax.operand("ID", into(ids_), Count::at_least_one);
    syntax.details = Approves ? R"(
The change is merged, and the agent's sandboxes get it before their next commands.

Example:
  berth agent approve coder 3f9a01c27be4
)"
                              : R"(
The change is also undone in the sandbox that made it.

Example:
  berth agent reject coder 3f9a01c27be4
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    co_return co_await for_each(ids_, [&](const std::string& id) -> Async<Result<Exit>> {
      const std::string route = change_route(agent_, id) + (Approves ? "/approve" : "/reject");
      CO_TRY(print_commit(CO_TRY(co_await broker.call("POST", route)), false));
      co_return success;
    });
  }

  std::string agent_;
  std::vector<std::string> ids_;
};

class AgentRm final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("AGENT", into(agents_), Count::at_least_one);
    syntax.flag("-f,--force", force_, "Ask nothing");
    syntax.details = R"(
An agent that has a sandbox is not removed. On a terminal berth asks first.

Example:
  berth agent rm coder
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    co_return co_await for_each(agents_, [&](const std::string& agent) -> Async<Result<Exit>> {
      if (!force_ && !confirm(format("Delete the memory and skills of {} for good?", agent))) {
        co_return answer_is_no;
      }
      CO_TRY(co_await broker.call("DELETE", agent_route(agent)));
      co_return success;
    });
  }

  std::vector<std::string> agents_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> make_agent_ls() {
  return std::make_unique<AgentLs>();
}

std::unique_ptr<Command> make_agent_prebuild() {
  return std::make_unique<AgentPrebuild>();
}

std::unique_ptr<Command> make_agent_set() {
  return std::make_unique<AgentSet>();
}

std::unique_ptr<Command> make_agent_changes() {
  return std::make_unique<AgentChanges>();
}

std::unique_ptr<Command> make_agent_diff() {
  return std::make_unique<AgentDiff>();
}

std::unique_ptr<Command> make_agent_approve() {
  return std::make_unique<AgentDecide<true>>();
}

std::unique_ptr<Command> make_agent_reject() {
  return std::make_unique<AgentDecide<false>>();
}

std::unique_ptr<Command> make_agent_rm() {
  return std::make_unique<AgentRm>();
}

}  // namespace berth::cli
