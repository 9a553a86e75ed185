#include "compiler/compile.hpp"

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "profile/json.hpp"

namespace berth::cli {
namespace {

std::string grant_text(const EgressGrant& grant) {
  if (grant.mode == EgressMode::allow) return join(grant.allow, ", ");
  return format("{}{}{}", name_of(grant.mode), grant.allow.empty() ? "" : ", and ",
                join(grant.allow, ", "));
}

std::string profile_summary(const compiler::Compiled& compiled) {
  const SandboxRequest& spec = compiled.spec;
  std::vector<Row> rows;
  const auto add = [&](const char* name, const std::optional<std::string>& value) {
    if (!value.value_or("").empty()) rows.push_back({name, *value});
  };
  add("agent", spec.agent);
  add("profile", compiled.profile_file);
  add("provider", spec.provider.value_or("the broker's default"));
  add("image", spec.image);
  add("fingerprint", spec.fingerprint);
  if (spec.environment) {
    add("context",
        format("{}, {}",
               counted(static_cast<std::int64_t>(compiled.context_entries), "entry", "entries"),
               human_size(compiled.context_bytes)));
    add("verify", spec.environment->verify_command);
  }
  add("directory", spec.working_directory);
  add("egress", grant_text(spec.egress.value_or(EgressGrant{})));
  add("forwards", join(spec.forward_env, ", "));
  for (const GitRepository& repository : spec.repositories) {
    add("repository", format("{}{}{} in {}", repository.url, repository.ref.empty() ? "" : " at ",
                             repository.ref, repository.path));
  }
  return table(std::move(rows));
}

class Compile final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("FILE", into(file_), Count::at_most_one);
    add_overrides(syntax, overrides_.provider, overrides_.name);
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Reads `sandbox:` from the front matter of FILE (default agent.md), and needs no broker.
--json prints the whole specification, as the API takes it. berth exits with 1 if the
file has a fault.

Example:
  berth compile agent.md --json
)";
  }

  Async<Result<Exit>> run() override {
    const auto compiled = compiler::compile(file_, overrides_);
    if (!compiled) co_return refuse(compiled.error());
    CO_TRY(print(as_json_ ? indented_json(view_of_profile(compiled->spec))
                          : profile_summary(*compiled)));
    co_return success;
  }

  std::string file_ = "agent.md";
  compiler::Overrides overrides_;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_compile() {
  return std::make_unique<Compile>();
}

}  // namespace berth::cli
