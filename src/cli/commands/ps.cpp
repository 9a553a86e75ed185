#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/outcome.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

Row command_row(const json::Object& process) {
  const std::string state = text_at(process, "state");
  return {text_at(process, "id"), std::to_string(number_at(process, "pid")),
          state == "ended" ? summary_of(object_at(process, "outcome")) : state,
          human_time(text_at(process, "startedAt")), text_at(process, "command")};
}

class Ps final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Lists background commands, and others for as long as they run. A lingering command
has ended, but something that it started has not.

Example:
  berth ps dev
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto items = CO_TRY(co_await broker.list(sandbox_route(sandbox_) + "/processes"));
    CO_TRY(print_listing(items, as_json_,
                         {{"ID", "PID", "STATE", "STARTED", "COMMAND"}, command_row}));
    co_return success;
  }

  std::string sandbox_;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_ps() {
  return std::make_unique<Ps>();
}

}  // namespace berth::cli
