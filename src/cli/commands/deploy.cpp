#include "base/text.hpp"
#include "cli/builds.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "profile/json.hpp"

namespace berth::cli {
namespace {

class Deploy final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("FILE", into(file_), Count::at_most_one);
    add_overrides(syntax, overrides_.provider, overrides_.name);
    syntax.flag("--rebuild", is_forced_, "Build the environment even if it is ready");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Builds and verifies the environment of FILE (default agent.md) unless one with its
fingerprint is ready, and then makes the profile that of `--agent NAME`. If the file or
the build fails, berth exits with 1, and the agent stays as it was. When the operator
deploys, that grants the internet and hosts that the profile asks for.

Examples:
  berth deploy agent.md && berth run --agent coder -- make test
  berth deploy agents/coder --provider docker
)";
  }

  static Async<Result<json::Object>> put_profile(Broker& broker, const SandboxRequest& spec) {
    const std::string route = agent_route(spec.agent.value_or("")) + "/profile";
    auto deployed = co_await broker.call("PUT", route, view_of_profile(spec));
    const bool lacks_image = !deployed && deployed.error().code == Errc::image_not_found &&
                             spec.image && spec.image != base_image;
    if (!lacks_image) co_return deployed;
    json::Object request{{"pull", *spec.image}};
    if (spec.provider) request["provider"] = *spec.provider;
    CO_TRY(co_await pull_image(broker, request));
    co_return co_await broker.call("PUT", route, view_of_profile(spec));
  }

  // The agent works without its prebuild, so that cannot fail the deploy.
  static Async<> await_prebuild(Broker& broker, const std::string& agent, json::Object& deployed) {
    const json::Object prebuild = object_at(deployed, "prebuild");
    print_notes(prebuild);
    if (!flag_at(prebuild, "enabled") || prebuild.contains("serving") ||
        !prebuild.contains("newest"))
      co_return;
    if (const auto made = co_await await_build(broker, object_at(prebuild, "newest")); !made) {
      warn(format("note: sandboxes will clone and run setup.sh themselves, since {}",
                  made.error().message));
    }
    if (auto now = co_await broker.call("GET", agent_route(agent) + "/prebuild"))
      deployed["prebuild"] = std::move(*now);
  }

  Async<Result<>> deploy(const compiler::Compiled& compiled) const {
    auto broker = CO_TRY(Broker::find());
    const std::string agent = compiled.spec.agent.value_or("");
    std::optional<Built> built;
    if (compiled.context)
      built = CO_TRY(co_await build_environment(broker, compiled, {{"rebuild", is_forced_}}));
    json::Object deployed = CO_TRY(co_await put_profile(broker, compiled.spec));
    print_notes(deployed);
    co_await await_prebuild(broker, agent, deployed);

    std::string summary = "deployed " + agent;
    deployed.insert(
        {{"agent", agent}, {"fingerprint", view_of_profile(compiled.spec)["fingerprint"]}});
    if (built) {
      deployed.insert({{"build", built->build}, {"reused", built->is_reused}});
      summary += format(": {} the environment {} on {}", built->is_reused ? "reused" : "built",
                        text_at(built->build, "fingerprint").substr(0, 12),
                        text_at(built->build, "provider"));
    }
    co_return print(as_json_ ? indented_json(deployed) : printable(summary) + "\n");
  }

  Async<Result<Exit>> run() override {
    const auto compiled = compiler::compile(file_, overrides_);
    if (!compiled) co_return refuse(compiled.error());
    co_return ending_of_build(co_await deploy(*compiled));
  }

  std::string file_ = "agent.md";
  compiler::Overrides overrides_;
  bool is_forced_ = false;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_deploy() {
  return std::make_unique<Deploy>();
}

}  // namespace berth::cli
