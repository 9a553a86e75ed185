#include "cli/builds.hpp"
#include "cli/command.hpp"
#include "cli/relay.hpp"

namespace berth::cli {
namespace {

class Run final : public Command {
  void describe(Syntax& syntax) override {
    invocation_.add_options(syntax);
    add_sandbox_options(syntax, sandbox_);
    syntax.details = R"(
The sandbox is removed when the command ends. Its files are saved only with
--workspace. berth exits with the command's code: 124 is a timeout, 125 berth's own
failure, 126 a program that cannot run, 127 a missing one, and 128+N a signal.

Examples:
  berth run -- uname -a
  berth run -i --timeout 10s -- python3 - < untrusted.py
  berth run --workspace app -- npm test
  berth run -it --rootfs writable -- bash
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    CO_TRY(co_await add_profile(broker, sandbox_));
    co_return co_await relay_in_new_sandbox(std::move(broker), sandbox_, invocation_);
  }

  json::Object sandbox_;
  Invocation invocation_;
};

}  // namespace

std::unique_ptr<Command> make_run() {
  return std::make_unique<Run>();
}

}  // namespace berth::cli
