#include "cli/builds.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/install.hpp"
#include "base/text.hpp"
#include "cli/local_folder.hpp"
#include "cli/output.hpp"
#include "profile/json.hpp"
#include "profile/profile.hpp"

namespace berth::cli {
namespace {

bool is_under_way(const json::Object& build) {
  return text_at(build, "state") == "queued" || text_at(build, "state") == "building";
}

Async<Result<json::Object>> send_context(Broker& broker, const compiler::Compiled& compiled,
                                         const std::string& id) {
  warn(format("sending the context: {}, {}",
              counted(static_cast<std::int64_t>(compiled.context_entries), "entry", "entries"),
              human_size(compiled.context_bytes)));
  const auto source = CO_TRY(pack_context(*compiled.context));
  const auto sink =
      CO_TRY(co_await upload(broker, build_route(id) + "/context", tar_type, std::nullopt));
  CO_TRY(co_await transfer(*source, *sink));
  co_return sink->reply();
}

bool names_a_file(std::string_view agent) {
  return agent.contains('/') || agent == "." ||
         equal_ignoring_case(agent.substr(agent.size() - std::min<std::size_t>(agent.size(), 3)),
                             ".md");
}

}  // namespace

Async<Result<json::Object>> copy_log(Broker& broker, const std::string& id, int output,
                                     Following following) {
  const bool waits = following == Following::to_the_end;
  for (std::int64_t offset = 0;;) {
    const auto page = CO_TRY(co_await broker.call(
        "GET", format("{}/log?offset={}&waitMs={}", build_route(id), offset, waits ? 30'000 : 0)));
    const std::string text = text_at(page, "text");
    if (output == STDOUT_FILENO) CO_TRY(print(text));
    if (output == STDERR_FILENO) print_to_stderr(text);
    offset = number_at(page, "nextOffset");
    if (flag_at(page, "ended") || (!waits && text.empty())) co_return object_at(page, "build");
  }
}

Async<Result<json::Object>> await_build(Broker& broker, json::Object build) {
  const std::string id = text_at(build, "id");
  if (is_under_way(build)) {
    warn(format("following the {} build {}, which goes on if you leave", text_at(build, "kind"),
                id));
    build = CO_TRY(co_await copy_log(broker, id, STDERR_FILENO, Following::to_the_end));
  }
  if (text_at(build, "state") == "ready") co_return build;
  if (!build.contains("error"))
    co_return fail(Errc::build_failed, "the build {} was superseded at once; try again", id);
  const std::string phase = text_at(build, "phase");
  co_return fail(Errc::build_failed, "the build {} failed{}: {}", id,
                 phase.empty() ? "" : format(" in its {} phase", phase), text_at(build, "error"));
}

Async<Result<Built>> build_environment(Broker& broker, const compiler::Compiled& compiled,
                                       json::Object request) {
  request["profile"] = view_of_profile(compiled.spec);
  json::Object build = CO_TRY(co_await broker.call("POST", "/v1/builds", request));
  const bool is_reused = text_at(build, "state") == "ready";
  if (flag_at(build, "needsContext"))
    build = CO_TRY(co_await send_context(broker, compiled, text_at(build, "id")));
  co_return Built{CO_TRY(co_await await_build(broker, build)), is_reused};
}

Async<Result<json::Object>> pull_image(Broker& broker, const json::Object& request) {
  const json::Object build = CO_TRY(co_await broker.call("POST", "/v1/builds", request));
  co_return co_await await_build(broker, build);
}

Async<Result<>> add_profile(Broker& broker, json::Object& sandbox) {
  const std::string agent = text_at(sandbox, "agent");
  if (agent.empty()) co_return Result<>{};
  json::Object profile;
  if (names_a_file(agent)) {
    sandbox["profile"] = profile =
        view_of_profile(CO_TRY(compiler::compile(agent, {text_at(sandbox, "provider")})).spec);
    sandbox["agent"] = text_at(profile, "agent");
  } else if (const auto deployed = co_await broker.call("GET", agent_route(agent) + "/profile")) {
    profile = object_at(*deployed, "profile");
  } else if (deployed.error().code != Errc::not_found) {
    CO_TRY(deployed);
  }
  // A member's profile must not be able to name the operator's variables.
  if (Broker::acts_for_member()) co_return Result<>{};
  json::Object values;
  for (const std::string& name : texts_at(profile, "forwardEnv")) {
    const auto value = environment_variable(name.c_str());
    if (value && validate_forwarded(name)) values[name] = json::from_bytes(*value);
  }
  if (!values.empty()) sandbox["forwardedValues"] = std::move(values);
  co_return Result<>{};
}

}  // namespace berth::cli
