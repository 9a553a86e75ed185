#include <unistd.h>

#include "cli/command.hpp"
#include "cli/relay.hpp"

namespace berth::cli {
namespace {

class Shell final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    add_context_options(syntax, invocation_.fields);
    syntax.details = R"(
The shell is bash, or /bin/sh in an image that has no bash. If standard input is not
a terminal, the shell reads it as a script.

Examples:
  berth shell dev
  berth shell dev < setup.sh
)";
  }

  Async<Result<Exit>> run() override {
    invocation_.interactive = true;
    invocation_.terminal = ::isatty(STDIN_FILENO) != 0;
    // The sandbox picks the shell for a script, and $0 names its choice.
    if (!invocation_.terminal) invocation_.fields["command"] = R"(exec "$0")";
    auto broker = CO_TRY(Broker::find());
    co_return co_await relay_in_sandbox(std::move(broker), sandbox_, invocation_);
  }

  std::string sandbox_;
  Invocation invocation_;
};

}  // namespace

std::unique_ptr<Command> make_shell() {
  return std::make_unique<Shell>();
}

}  // namespace berth::cli
