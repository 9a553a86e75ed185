#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/relay.hpp"

namespace berth::cli {
namespace {

class Exec final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    invocation_.add_options(syntax);
    syntax.flag("-d,--detach", detach_, "Run it in the background, and print its id");
    add_context_options(syntax, invocation_.fields);
    syntax.details = R"(
berth exits with the command's code: 124 is a timeout, 125 berth's own failure, 126 a
program that cannot run, 127 a missing one, and 128+N a signal.

Examples:
  berth exec dev -- make test
  git diff | berth exec dev -i -- git apply
  berth exec dev -d -- python3 -m http.server
)";
  }

  [[nodiscard]] Result<> validate() const override {
    if (!detach_ || !invocation_.interactive) return {};
    return fail(Errc::invalid_request, "input cannot go to a detached command; drop -i or -d");
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    if (!detach_) co_return co_await relay_in_sandbox(std::move(broker), sandbox_, invocation_);
    const std::string route = sandbox_route(sandbox_) + "/processes";
    const auto process = CO_TRY(co_await broker.call("POST", route, invocation_.request()));
    print_notes(object_at(process, "wake"));
    CO_TRY(print(printable(text_at(process, "id")) + "\n"));
    co_return success;
  }

  std::string sandbox_;
  Invocation invocation_;
  bool detach_ = false;
};

}  // namespace

std::unique_ptr<Command> make_exec() {
  return std::make_unique<Exec>();
}

}  // namespace berth::cli
