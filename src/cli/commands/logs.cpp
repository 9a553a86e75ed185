#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/outcome.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

Result<> print_page(const json::Object& page) {
  if (const auto missed = number_at(page, "missedBytes"); missed > 0) {
    warn(format("missed {}, no longer in the log", counted(missed, "byte", "bytes")));
  }
  for (const auto& element : array_at(page, "chunks")) {
    const json::Object& chunk = object_of(element);
    if (text_at(chunk, "stream") == "stderr") {
      print_to_stderr(text_at(chunk, "text"));
    } else {
      TRY(print(text_at(chunk, "text")));
    }
  }
  return {};
}

Result<> print_hooks(const json::Object& hooks) {
  if (hooks.contains("prebuild"))
    TRY(print(format("== from the prebuild {}\n", text_at(hooks, "prebuild"))));
  for (const auto& element : array_at(hooks, "steps")) {
    const json::Object& step = object_of(element);
    const std::string log = text_at(step, "log");
    const std::string heading = format(
        "== {} {}: {}, {} ms", text_at(step, "phase"), text_at(step, "repository"),
        step.contains("failure") ? text_at(step, "failure") : "ok", number_at(step, "durationMs"));
    TRY(print(format("{}\n{}{}", printable(heading), log,
                     log.empty() || log.ends_with('\n') ? "" : "\n")));
  }
  if (text_at(hooks, "state") == "pending")
    warn("the hooks have yet to end; `berth ps` shows any that is running");
  return {};
}

class Logs final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    syntax.operand("ID", into(id_), Count::at_most_one);
    syntax.flag("-f,--follow", follow_, "Go on until the command ends");
    syntax.option("--offset", "N", std::bind_front(&Logs::take_offset, this),
                  "Start at this byte of the log");
    syntax.flag("--hooks", shows_hooks_, "Print the clones and hooks of its last boot instead");
    syntax.details = R"(
Without an ID, this reads the newest command. The log keeps the latest output of both
streams; berth says on standard error how much it missed.

Examples:
  berth logs dev
  berth logs dev --hooks
  berth logs dev -f $(berth exec dev -d -- make)
)";
  }

  [[nodiscard]] Result<> validate() const override {
    if (!shows_hooks_ || (id_.empty() && !follow_ && offset_ == 0)) return {};
    return fail(Errc::invalid_request,
                "--hooks goes alone; to follow one, give its id from `berth ps`");
  }

  Result<> take_offset(const std::string& word) {
    offset_ = parse_number<std::int64_t>(word).value_or(-1);
    if (offset_ < 0) return fail(Errc::invalid_request, "write a number of bytes");
    return {};
  }

  Async<Result<json::Object>> find_process(Broker& broker) const {
    if (!id_.empty()) co_return co_await broker.call("GET", process_route(sandbox_, id_));
    const auto all = CO_TRY(co_await broker.list(sandbox_route(sandbox_) + "/processes"));
    if (!all.empty()) co_return object_of(all.back());
    co_return fail(Errc::process_not_found,
                   "{} has no commands, which last until it stops; start one with `berth exec {} "
                   "-d -- COMMAND`",
                   quote(sandbox_), sandbox_);
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    if (shows_hooks_) {
      CO_TRY(print_hooks(CO_TRY(co_await broker.call("GET", sandbox_route(sandbox_) + "/hooks"))));
      co_return success;
    }
    const auto process = CO_TRY(co_await find_process(broker));
    const std::string route = process_route(sandbox_, text_at(process, "id")) + "/output";
    for (;;) {
      const auto query = format("?offset={}&waitMs={}", offset_, follow_ ? 30'000 : 0);
      const auto page = CO_TRY(co_await broker.call("GET", route + query));
      CO_TRY(print_page(page));
      offset_ = number_at(page, "nextOffset");
      // Stopping where the log ended at first, as a busy command would never be caught up with.
      const bool caught_up =
          offset_ >= number_at(process, "outputBytes") || array_at(page, "chunks").empty();
      if (object_at(page, "outcome").contains("stopReason"))
        warn(explanation_of(object_at(page, "outcome"), ""));
      if (page.contains("outcome") || (caught_up && !follow_)) co_return success;
    }
  }

  std::string sandbox_;
  std::string id_;
  bool follow_ = false;
  bool shows_hooks_ = false;
  std::int64_t offset_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_logs() {
  return std::make_unique<Logs>();
}

}  // namespace berth::cli
