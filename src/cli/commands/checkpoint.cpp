#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/workspaces.hpp"

namespace berth::cli {
namespace {

class Checkpoint final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    syntax.flag("--full", is_full_, "Read and send every file, which mends a damaged store");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Saves the workspace, and the agent's /memory and /skills. When this returns, they are
on disk. If nothing has changed, no version is made.

Example:
  berth checkpoint dev
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const std::string route = sandbox_route(sandbox_) + "/checkpoint";
    const auto commit =
        CO_TRY(co_await broker.call("POST", with_query(route, "full", is_full_ ? "true" : "")));
    CO_TRY(print_commit(commit, as_json_));
    const bool has_failed = object_at(commit, "memory").contains("error") ||
                            object_at(commit, "skills").contains("error");
    co_return has_failed ? own_failure : success;
  }

  std::string sandbox_;
  bool is_full_ = false;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_checkpoint() {
  return std::make_unique<Checkpoint>();
}

}  // namespace berth::cli
