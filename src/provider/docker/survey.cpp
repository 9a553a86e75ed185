#include "provider/docker/survey.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/install.hpp"
#include "base/text.hpp"
#include "provider/options.hpp"

namespace berth::provider::docker {
namespace {

using enum Finding::Verdict;

constexpr std::string_view unix_scheme = "unix://";
constexpr Seconds survey_patience{20};

std::string socket_path_of(std::string host) {
  if (host.empty()) {
    host = environment_variable("DOCKER_HOST").value_or("");
    if (!host.starts_with(unix_scheme)) return "/var/run/docker.sock";
  }
  return host.starts_with(unix_scheme) ? host.substr(unix_scheme.size()) : host;
}

std::vector<std::string> exposures_of(const Choices& choices) {
  std::vector<std::string> sentences;
  if (!choices.network.empty()) {
    sentences.push_back(
        format("every sandbox is on the internal network {}, where with no grant it can reach the "
               "other sandboxes, any other container on it, and the host's address on it",
               quote(choices.network)));
  }
  if (choices.opens_by_bridge) {
    sentences.emplace_back(
        "a sandbox with an `open` grant is on Docker's default bridge, where it can reach the "
        "host, the other containers on it and private and link-local addresses, and its "
        "connections are not logged");
  }
  return sentences;
}

// The builder always uses the engine's default runtime, and its steps join a sandbox's network.
Result<> builds_with(const Choices& choices, const json::Value& info, const Facts& facts) {
  const bool is_default =
      choices.runtime.empty() || choices.runtime == text_at(info, {"DefaultRuntime"});
  if (is_default && facts.has_plain_runtime) return {};
  return fail(Errc::unsupported,
              "Docker cannot confine a build's steps with the sandboxes' runtime; build the image "
              "elsewhere, and import it");
}

Capabilities capabilities_of(const Choices& choices, const json::Value& info, const Facts& facts) {
  return {.isolation = Isolation::namespaces,
          .egress_modes = {EgressMode::off, EgressMode::allow, EgressMode::open},
          .egress_path = EgressPath::proxy,
          .opens_directly = choices.opens_by_bridge,
          .exposures = exposures_of(choices),
          .limits_cpu = flag_at(info, {"CpuCfsQuota"}),
          .limits_memory = flag_at(info, {"MemoryLimit"}),
          .limits_processes = flag_at(info, {"PidsLimit"}),
          .reserves_memory = flag_at(info, {"MemoryLimit"}),
          .images = true,
          .builds = builds_with(choices, info, facts),
          .survives_out_of_memory = flag_at(info, {"MemoryLimit"}) && facts.has_plain_runtime,
          .read_only_paths = facts.has_plain_runtime,
          .pools = true,
          .lifecycle{.pauses = text_at(info, {"CgroupDriver"}) != "none"}};
}

std::string fix_for(Errc code) {
  switch (code) {
    case Errc::permission_denied: return "add berthd's user to the group that owns that socket";
    case Errc::unsupported: return "install Docker 20.10 or later";
    default: return "install and start Docker, or name its socket in providers.docker.host";
  }
}

Async<Result<json::Value>> ask_about(Engine& engine) {
  if (!engine.socket_path().starts_with('/')) {
    co_return fail(Errc::invalid_request,
                   "{} is not a Unix socket, such as unix:///run/docker.sock",
                   quote(engine.socket_path()));
  }
  co_return co_await engine.call("GET", "/info", {}, survey_patience);
}

std::string runtime_in_use(const Choices& choices, const json::Value& info) {
  return choices.runtime.empty() ? text_at(info, {"DefaultRuntime"}) : choices.runtime;
}

Facts facts_of(const Choices& choices, const json::Value& info) {
  const std::string runtime = runtime_in_use(choices, info);
  const std::string program = split_path(text_at(info, {"Runtimes", runtime, "path"})).name;
  return {.cpus = number_at(info, {"NCPU"}),
          .has_cgroup2 = text_at(info, {"CgroupVersion"}) == "2",
          .has_plain_runtime = program == "runc" || program == "crun"};
}

Finding runtime_finding(const Choices& choices, const json::Value& info, const Facts& facts) {
  const std::string runtime = runtime_in_use(choices, info);
  if (at(info, {"Runtimes", runtime}).is_null()) {
    std::vector<std::string> known;
    if (const json::Object* runtimes = at(info, {"Runtimes"}).if_object()) {
      for (const auto& entry : *runtimes) known.emplace_back(entry.key());
    }
    return {"runtime", failed,
            format("Docker has no runtime {}, only {}", quote(runtime), join(known, ", ")),
            "add it to `runtimes` in Docker's daemon.json, or change providers.docker.runtime"};
  }
  if (facts.has_plain_runtime) return {"runtime", ok, runtime};
  return {"runtime", warning,
          format("under the runtime {} a sandbox that runs out of memory may be lost, and commands "
                 "can get around read-only folders",
                 quote(runtime))};
}

Finding limits_finding(const json::Value& info) {
  std::vector<std::string> missing;
  for (const auto& [key, name] : {std::pair{"MemoryLimit", "memory"},
                                  {"SwapLimit", "swap"},
                                  {"CpuCfsQuota", "CPU"},
                                  {"PidsLimit", "processes"}}) {
    if (!flag_at(info, {key})) missing.emplace_back(name);
  }
  if (missing.empty()) return {"limits", ok, "memory, swap, CPU and processes"};
  return {"limits", warning, format("Docker cannot limit {} here", join(missing, ", ")),
          "give the engine those cgroup controllers; `docker info` warns of each"};
}

Finding seccomp_finding(const json::Value& info) {
  const auto is_filter = [](const json::Value& entry) {
    const std::string text = text_at(entry);
    return text.starts_with("name=seccomp") && !text.contains("unconfined");
  };
  if (std::ranges::any_of(list_at(info, {"SecurityOptions"}), is_filter)) {
    return {"seccomp", ok, "the engine's profile applies"};
  }
  return {"seccomp", warning, "Docker filters no system calls here",
          "run the engine with its default seccomp profile"};
}

}  // namespace

Choices choices_in(const StringMap& options) {
  return {.socket_path = socket_path_of(option(options, "host")),
          .runtime = option(options, "runtime"),
          .network = option(options, "network"),
          .opens_by_bridge = option(options, "open_network") == "bridge",
          .takes_shortcut = option(options, "stream") != "engine"};
}

Async<Result<>> check_internal(Engine& engine, const std::string& network) {
  const auto found = co_await engine.get("/networks/" + percent_encode(network));
  if (!failed_with(found, Errc::not_found) && flag_at(CO_TRY(found), {"Internal"})) {
    co_return Result<>{};
  }
  co_return fail(Errc::unsupported,
                 "the Docker network {} {}; name one in providers.docker.network that was made "
                 "with `docker network create --internal`",
                 quote(network), found ? "is not internal, so it has a way out" : "does not exist");
}

Async<Survey> survey(Engine& engine, const Choices& choices) {
  const auto info = co_await ask_about(engine);
  if (!info) {
    co_return Survey{{capabilities_of(choices, {}, {}),
                      {{"engine", failed, info.error().message, fix_for(info.error().code)}}}};
  }
  const Facts facts = facts_of(choices, *info);
  std::vector<Finding> findings{
      {"engine", ok,
       format("Docker {} at {}", text_at(*info, {"ServerVersion"}), engine.socket_path())},
      runtime_finding(choices, *info, facts),
      limits_finding(*info),
      seccomp_finding(*info)};
  if (!choices.network.empty()) {
    const auto checked = co_await check_internal(engine, choices.network);
    findings.push_back(checked ? Finding{"network", ok, quote(choices.network) + " is internal"}
                               : Finding{"network", failed, checked.error().message});
  }
  co_return Survey{{capabilities_of(choices, *info, facts), std::move(findings)}, facts};
}

}  // namespace berth::provider::docker
