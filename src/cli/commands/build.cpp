#include <unistd.h>

#include "cli/builds.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"

namespace berth::cli {
namespace {

Row build_row(const json::Object& build) {
  const std::string phase = text_at(build, "phase");
  return {text_at(build, "id"),
          text_at(build, "kind"),
          text_at(build, build.contains("agent") ? "agent" : "image"),
          text_at(build, "provider"),
          text_at(build, "state") + (phase.empty() ? "" : format(" ({})", phase)),
          text_at(build, "fingerprint").substr(0, 12),
          human_time(text_at(build, "createdAt"))};
}

class BuildLs final : public Command {
  void describe(Syntax& syntax) override {
    syntax.option("--agent", "NAME", into(agent_), "Only those for this agent");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Environments, images, pulls and prebuilds, newest first.

Example:
  berth build ls --agent coder
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto items = CO_TRY(co_await broker.list(with_query("/v1/builds", "agent", agent_)));
    CO_TRY(print_listing(
        items, as_json_,
        {{"ID", "KIND", "FOR", "PROVIDER", "STATE", "FINGERPRINT", "CREATED"}, build_row}));
    co_return success;
  }

  std::string agent_;
  bool as_json_ = false;
};

class BuildLogs final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("ID", into(id_));
    syntax.flag("-f,--follow", follows_, "Go on until the build ends");
    syntax.details = R"(
Example:
  berth build logs -f 3f9c2a7be041
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto build = CO_TRY(co_await copy_log(
        broker, id_, STDOUT_FILENO, follows_ ? Following::to_the_end : Following::so_far));
    if (build.contains("error")) warn("the build failed: " + text_at(build, "error"));
    co_return success;
  }

  std::string id_;
  bool follows_ = false;
};

class BuildCancel final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("ID", into(ids_), Count::at_least_one);
    syntax.details = R"(
A build that has ended is left as it is.

Example:
  berth build cancel 3f9c2a7be041
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    co_return co_await for_each(ids_, [&](const std::string& id) -> Async<Result<Exit>> {
      CO_TRY(co_await broker.call("POST", build_route(id) + "/cancel"));
      co_return success;
    });
  }

  std::vector<std::string> ids_;
};

}  // namespace

std::unique_ptr<Command> make_build_ls() {
  return std::make_unique<BuildLs>();
}

std::unique_ptr<Command> make_build_logs() {
  return std::make_unique<BuildLogs>();
}

std::unique_ptr<Command> make_build_cancel() {
  return std::make_unique<BuildCancel>();
}

}  // namespace berth::cli
