#include "base/signals.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

class Kill final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    syntax.operand("ID", into(ids_), Count::any);
    syntax.flag("-a,--all", all_, "Every command in the sandbox");
    syntax.option("-s,--signal", "SIGNAL", std::bind_front(&Kill::take_signal, this),
                  "Only send this to the command's process group");
    syntax.details = R"(
A command, and all that it started, gets SIGTERM and a second later SIGKILL. berth
returns when they are gone. `berth ps` lists the ids.

Examples:
  berth kill dev --all
  berth kill dev "$id" --signal HUP
)";
  }

  Result<> take_signal(const std::string& word) {
    signal_ = parse_signal(word);
    if (!signal_) return fail(Errc::invalid_request, "write a signal such as SIGHUP, int or 9");
    return {};
  }

  [[nodiscard]] Result<> validate() const override {
    if (all_ == ids_.empty()) return {};
    return fail(Errc::invalid_request, "give either ids from `berth ps {}`, or --all", sandbox_);
  }

  Async<Result<>> select_all(Broker& broker) {
    const auto processes = CO_TRY(co_await broker.list(sandbox_route(sandbox_) + "/processes"));
    for (const auto& element : processes) {
      const json::Object& process = object_of(element);
      if (text_at(process, "state") != "ended") ids_.push_back(text_at(process, "id"));
    }
    co_return Result<>{};
  }

  Async<Result<json::Object>> kill(Broker& broker, const std::string& id) const {
    const std::string route = process_route(sandbox_, id);
    if (!signal_) co_return co_await broker.call("DELETE", route);
    const json::Object request{{"signal", signal_name(*signal_)}};
    co_return co_await broker.call("POST", route + "/signal", request);
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    if (all_) CO_TRY(co_await select_all(broker));
    co_return co_await for_each(ids_, [&](const std::string& id) -> Async<Result<Exit>> {
      const auto killed = co_await kill(broker, id);
      if (killed || (all_ && killed.error().code == Errc::process_not_found)) co_return success;
      co_return Failure(killed.error());
    });
  }

  std::string sandbox_;
  std::vector<std::string> ids_;
  bool all_ = false;
  std::optional<int> signal_;
};

}  // namespace

std::unique_ptr<Command> make_kill() {
  return std::make_unique<Kill>();
}

}  // namespace berth::cli
