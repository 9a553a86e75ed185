#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

class Rm final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandboxes_), Count::at_least_one);
    syntax.flag("-f,--force", force_, "Ignore a sandbox that does not exist");
    syntax.details = R"(
Example:
  berth rm dev build
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    Exit ending = success;
    for (const auto& sandbox : sandboxes_) {
      const auto removed = co_await broker.call("DELETE", sandbox_route(sandbox));
      if (removed || (force_ && removed.error().code == Errc::sandbox_not_found)) continue;
      warn(removed.error().message);
      ending = own_failure;
    }
    co_return ending;
  }

  std::vector<std::string> sandboxes_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> make_rm() {
  return std::make_unique<Rm>();
}

}  // namespace berth::cli
