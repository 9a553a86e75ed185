#include "base/text.hpp"
#include "cli/builds.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

class Create final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into_field(request_, "name"));
    add_sandbox_options(syntax, request_);
    syntax.details = R"(
The machine starts on first use. If the sandbox exists already this succeeds, unless
it differs in an option that is given.

Examples:
  berth create dev
  berth create coder --workspace app --agent coder
  berth create build --image debian --rootfs writable --memory-mib 4096 --env CI=1
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    CO_TRY(co_await add_profile(broker, request_));
    const auto sandbox = CO_TRY(co_await broker.call("POST", "/v1/sandboxes", request_));
    print_notes(sandbox);
    CO_TRY(print(printable(text_at(sandbox, "name")) + "\n"));
    co_return success;
  }

  json::Object request_;
};

}  // namespace

std::unique_ptr<Command> make_create() {
  return std::make_unique<Create>();
}

}  // namespace berth::cli
