#include <unistd.h>

#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

class Rm final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandboxes_), Count::at_least_one);
    syntax.flag("-f,--force", force_,
                "Ask nothing, and go on if a sandbox is missing or cannot be saved");
    syntax.details = R"(
A named workspace is saved first, and stays; if that fails, the sandbox is kept. A
private workspace goes with its sandbox, so on a terminal berth asks first.

Example:
  berth rm dev build
)";
  }

  Async<Result<Exit>> remove(Broker& broker, const std::string& name) const {
    if (!force_ && ::isatty(STDIN_FILENO) != 0) {
      const auto sandbox = CO_TRY(co_await broker.call("GET", sandbox_route(name)));
      if (flag_at(sandbox, "privateWorkspace") &&
          !confirm(format("Remove {} and delete its files for good?", name))) {
        co_return answer_is_no;
      }
    }
    const auto removed = co_await broker.call(
        "DELETE", with_query(sandbox_route(name), "force", force_ ? "true" : ""));
    if (!removed && force_ && removed.error().code == Errc::sandbox_not_found) co_return success;
    print_notes(CO_TRY(removed));
    co_return success;
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    co_return co_await for_each(sandboxes_,
                                [&](const std::string& name) { return remove(broker, name); });
  }

  std::vector<std::string> sandboxes_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> make_rm() {
  return std::make_unique<Rm>();
}

}  // namespace berth::cli
