#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

class Inspect final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    syntax.flag("--json", as_json_, "Print JSON, as is the default");
    syntax.details = R"(
Example:
  berth inspect dev
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto sandbox = CO_TRY(co_await broker.call("GET", sandbox_route(sandbox_)));
    CO_TRY(print(indented_json(sandbox)));
    co_return success;
  }

  std::string sandbox_;
  bool as_json_ = true;
};

}  // namespace

std::unique_ptr<Command> make_inspect() {
  return std::make_unique<Inspect>();
}

}  // namespace berth::cli
