#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"

// start, stop, pause and keepalive: each posts to one route, for each sandbox named.
namespace berth::cli {
namespace {

std::string how_it_woke(const json::Object& wake) {
  const std::string how = text_at(wake, "how");
  if (how == "already_running") return "was running already";
  if (how == "unpaused") return "unpaused, with its processes";
  const char* what = how == "fresh"      ? "started fresh from its image"
                     : how == "restored" ? "restored from its snapshot"
                                         : "resumed in place";
  if (how == "fresh") return what;
  return format("{}, {} its processes", what,
                flag_at(wake, "processesSurvived") ? "with" : "without");
}

std::string what_was_saved(const json::Object& sandbox) {
  if (!flag_at(object_at(sandbox, "lastStop"), "saved")) {
    return "; its machine keeps changes that are not in a version";
  }
  const json::Object& commit = object_at(sandbox, "commit");
  if (number_at(commit, "version") == 0) return "";
  return format(" at {}@{}", text_at(commit, "workspace"), number_at(commit, "version"));
}

std::string state_summary(const json::Object& sandbox) {
  if (sandbox.contains("wake")) return how_it_woke(object_at(sandbox, "wake"));
  const std::string state = text_at(sandbox, "state");
  if (state == "stopped") return state + what_was_saved(sandbox);
  const std::string idle_at = text_at(sandbox, "idleAt");
  return idle_at.empty() ? state : format("{}; idle at {}", state, human_time(idle_at));
}

class Transition final : public Command {
 public:
  Transition(std::string_view verb, std::string_view details) : verb_(verb), details_(details) {}

 private:
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandboxes_), Count::at_least_one);
    add_json_flag(syntax, as_json_);
    syntax.details = details_;
  }

  Async<Result<Exit>> ask(Broker& broker, const std::string& name) const {
    const auto sandbox =
        CO_TRY(co_await broker.call("POST", format("{}/{}", sandbox_route(name), verb_)));
    print_notes(object_at(sandbox, "wake"));
    print_notes(object_at(sandbox, "commit"));
    CO_TRY(print(as_json_ ? indented_json(sandbox)
                          : printable(format("{}: {}", name, state_summary(sandbox))) + "\n"));
    co_return success;
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    co_return co_await for_each(sandboxes_,
                                [&](const std::string& name) { return ask(broker, name); });
  }

  std::string_view verb_;
  std::string_view details_;
  std::vector<std::string> sandboxes_;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_start() {
  return std::make_unique<Transition>("start", R"(
Any command or file call does this too. It says how the sandbox came back, and
whether its processes did.

Example:
  berth start dev
)");
}

std::unique_ptr<Command> make_stop() {
  return std::make_unique<Transition>("stop", R"(
Ends its commands, saves its workspace and lets another sandbox write to that.
/workspace and /work are there again at the next use; /tmp is not.

Example:
  berth stop dev
)");
}

std::unique_ptr<Command> make_pause() {
  return std::make_unique<Transition>("pause", R"(
Its processes keep their memory and use no CPU, until the next command or file call.

Example:
  berth pause dev
)");
}

std::unique_ptr<Command> make_keepalive() {
  return std::make_unique<Transition>("keepalive", R"(
Starts the idle time again, as a command would. It wakes nothing.

Example:
  while berth keepalive dev; do sleep 60; done
)");
}

}  // namespace berth::cli
