#include "compiler/profile_keys.hpp"

#include <algorithm>
#include <array>

#include "compiler/adapters.hpp"
#include "egress/grant.hpp"
#include "profile/profile.hpp"

// The keys of a profile. docs/profile.schema.json has the same.
namespace berth::compiler {
namespace {

using yaml::Keys;
using yaml::Parser;
using yaml::Reader;
using Node = const YAML::Node&;

constexpr std::size_t max_pairs = 1000;

Result<std::string> read_utf8(const Parser& parser, Node node) {
  std::string text = TRY(parser.read_text(node));
  if (is_utf8(text)) return text;
  return parser.refuse(node.Mark(), "this is not UTF-8; save the file as UTF-8");
}

template <typename Text>
Reader word(const Parser& parser, Text& value) {
  return [&](Node node) -> Result<> {
    value = TRY(read_utf8(parser, node));
    return {};
  };
}

Reader one_of(const Parser& parser, std::optional<std::string>& value,
              std::span<const std::string_view> choices) {
  return [&parser, &value, choices](Node node) -> Result<> {
    value = TRY(parser.choice(node, choices));
    return {};
  };
}

Result<bool> read_switch(const Parser& parser, Node node) {
  constexpr std::array<std::string_view, 8> words{"disabled", "enabled", "false", "true",
                                                  "off",      "on",      "no",    "yes"};
  const std::string given = TRY(parser.read_text(node));
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (equal_ignoring_case(given, words.at(index))) return index % 2 == 1;
  }
  return parser.refuse(node.Mark(), format("expected enabled or disabled, not {}{}", quote(given),
                                           suggestion(given, std::span(words).first(2))));
}

Reader period(const Parser& parser, std::optional<std::int64_t>& value) {
  return [&](Node node) -> Result<> {
    // A bare number would be taken for milliseconds by some and for minutes by others.
    if (parse_number<std::uint64_t>(trim(node.Scalar()))) {
      return parser.refuse(node.Mark(),
                           format("give the unit, as in {0}s or {0}m", trim(node.Scalar())));
    }
    Milliseconds duration{};
    TRY(parser.duration(duration)(node));
    value = duration.count();
    return {};
  };
}

template <typename Number>
Reader number(const Parser& parser, std::optional<Number>& value) {
  return [&](Node node) -> Result<> {
    const std::string text = TRY(parser.read_text(node));
    const char* const last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, value.emplace());
    if (error == std::errc{} && end == last) return {};
    return parser.refuse(
        node.Mark(),
        format("expected a {}, not {}",
               std::is_integral_v<Number> ? "whole number" : "number such as 1.5", quote(text)));
  };
}

// A value may be empty.
Result<> read_pairs(const Parser& parser, Node node, StringMap& pairs) {
  if (!node.IsMap() || node.size() > max_pairs) {
    return parser.refuse(node.Mark(),
                         format("expected lines of the form `NAME: value`, {} at most", max_pairs));
  }
  pairs.clear();
  std::size_t total = 0;
  for (const auto& entry : node) {
    const std::string name = TRY(read_utf8(parser, entry.first));
    const std::string value = entry.second.IsNull() ? "" : TRY(read_utf8(parser, entry.second));
    total += name.size() + value.size();
    if (total > mib) return parser.refuse(node.Mark(), "these may be 1 MiB in all");
    if (!pairs.emplace(name, value).second)
      return parser.refuse(entry.first.Mark(), quote(name) + " is given twice");
  }
  return {};
}

Reader pairs(const Parser& parser, StringMap& values) {
  return [&](Node node) { return read_pairs(parser, node, values); };
}

// Each key's value is checked as soon as it is read, so that the error has its line.
Keys checked(const Parser& parser, const SandboxRequest& spec, Keys keys) {
  for (auto& [key, reader] : keys) {
    reader = [&parser, &spec, read = std::move(reader)](Node node) -> Result<> {
      TRY(read(node));
      SandboxRequest so_far = spec;
      so_far.image.reset();
      if (so_far.environment) so_far.environment->dockerfile = Environment{}.dockerfile;
      so_far.fingerprint = std::string(64, '0');
      return parser.blame(node, validate(so_far));
    };
  }
  return keys;
}

Keys network_keys(const Parser& parser, Network& network) {
  const auto internet = [&](Node node) -> Result<> {
    network.has_internet = TRY(read_switch(parser, node));
    return {};
  };
  const auto host = [&](Node node) -> Result<> {
    const auto rule = egress::Rule::parse(TRY(parser.read_text(node)));
    if (!rule) return parser.refuse(node.Mark(), rule.error().message);
    network.allow->push_back(rule->text());
    return {};
  };
  return {{"internet", internet}, {"allow", [&parser, &network, host](Node node) {
                                     network.allow.emplace();
                                     return parser.each(host)(node);
                                   }}};
}

Result<> read_env(const Parser& parser, Node list, SandboxRequest& spec) {
  if (list.IsMap()) {
    return parser.refuse(list.Mark(), "write a list, as in `env: [NPM_TOKEN, CI=1]`");
  }
  spec.env.clear();
  spec.forward_env.clear();
  return parser.each([&](Node node) -> Result<> {
    const std::string entry = TRY(read_utf8(parser, node));
    const std::string name = entry.substr(0, entry.find('='));
    if (!validate_secret_name(name)) {
      return parser.refuse(node.Mark(), "expected a variable's name, or NAME=value");
    }
    const bool is_listed = std::ranges::count(spec.forward_env, name) > 0;
    if (spec.env.contains(name) || (is_listed && name != entry)) {
      return parser.refuse(node.Mark(), quote(name) + " is given twice");
    }
    if (name != entry) spec.env[name] = entry.substr(name.size() + 1);
    if (name == entry && !is_listed) spec.forward_env.push_back(name);
    return parser.blame(node, name == entry ? validate_forwarded(name) : validate_env(spec.env));
  })(list);
}

Result<> read_repository(const Parser& parser, Node node, Draft& draft) {
  GitRepository& repository = draft.spec.repositories.emplace_back();
  if (node.IsMap()) {
    TRY(parser.read_map(node, {{"url", word(parser, repository.url)},
                               {"ref", word(parser, repository.ref)},
                               {"path", word(parser, repository.path)},
                               {"credential", word(parser, repository.credential)},
                               {"username", word(parser, repository.username)}}));
  } else {
    TRY(word(parser, repository.url)(node));
  }
  std::string& path = repository.path;
  if (path.empty()) path = usual_path_of(repository.url);
  if (path.starts_with("/workspace/") || path == "/workspace")
    path.replace(0, default_workspace_path.size(), ".");
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (path.starts_with("./")) path.erase(0, 2);
  if (!repository.credential.empty()) {
    draft.credential_places[repository.credential] = parser.place(node.Mark());
  }
  return parser.blame(node, validate_last(draft.spec.repositories));
}

Result<> read_environment(const Parser& parser, Node node, const std::string& folder,
                          Draft& draft) {
  Environment& environment = draft.spec.environment.emplace();
  draft.context = {};
  draft.build_network = {};
  draft.dockerfile_place = parser.place(node.Mark());
  const auto placed = [&](std::string& value, std::string& place) -> Reader {
    return [&](Node given) {
      place = parser.place(given.Mark());
      return word(parser, value)(given);
    };
  };
  Keys keys = network_keys(parser, draft.build_network);
  keys.insert({{"context", placed(draft.context.path, draft.context.place)},
               {"dockerfile", placed(environment.dockerfile, draft.dockerfile_place)},
               {"verifyCommand", placed(environment.verify_command, draft.verify_place)},
               {"target", word(parser, environment.target)},
               {"buildArgs", pairs(parser, environment.build_args)},
               {"timeout", period(parser, environment.timeout_ms)}});
  TRY(parser.read_map(node, checked(parser, draft.spec, std::move(keys))));
  std::string& context = draft.context.path;
  if (context.empty()) {
    return parser.refuse(node.Mark(),
                         "an environment needs a `context`: the folder with its Dockerfile");
  }
  if (!context.starts_with('/') && folder != ".") context = format("{}/{}", folder, context);
  return {};
}

Result<> read_prebuild(const Parser& parser, Node node, Prebuilding& prebuild) {
  const auto enabled = [&](Node given) -> Result<> {
    prebuild.is_enabled = TRY(read_switch(parser, given));
    return {};
  };
  if (!node.IsMap()) return enabled(node);
  prebuild.is_enabled = true;
  return parser.read_map(node,
                         {{"enabled", enabled}, {"every", period(parser, prebuild.every_ms)}});
}

Keys settings_keys(const Parser& parser, Settings& settings) {
  return {{"cpuCores", number(parser, settings.cpu_cores)},
          {"memoryMib", number(parser, settings.memory_mib)},
          {"maxProcesses", number(parser, settings.max_processes)},
          {"diskMib", number(parser, settings.disk_mib)},
          {"memoryReservedMib", number(parser, settings.memory_reserved_mib)},
          {"swapMib", number(parser, settings.swap_mib)},
          {"sandboxTimeoutMs", number(parser, settings.sandbox_timeout_ms)}};
}

Keys hook_keys(const Parser& parser, HookTimeouts& hooks) {
  return {{"cloneTimeout", period(parser, hooks.clone_ms)},
          {"fetchTimeout", period(parser, hooks.fetch_ms)},
          {"setupTimeout", period(parser, hooks.setup_ms)},
          {"startTimeout", period(parser, hooks.start_ms)}};
}

Keys machine_keys(const Parser& parser, SandboxRequest& spec) {
  const auto image = [&](Node node) -> Result<> {
    spec.image = TRY(read_utf8(parser, node));
    return parser.blame(node, validate_image_name(*spec.image));
  };
  const auto rootfs = [&](Node node) -> Result<> {
    constexpr std::array<std::string_view, 2> modes{"readonly", "writable"};
    spec.writable_root = TRY(parser.choice(node, modes)) == modes[1];
    return {};
  };
  const auto idle = [&](Node node) -> Result<> {
    spec.idle_timeout_ms = 0;
    if (equal_ignoring_case(trim(node.Scalar()), "never") || trim(node.Scalar()) == "0") return {};
    return period(parser, spec.idle_timeout_ms)(node);
  };
  return {{"adapter", one_of(parser, spec.provider, adapters())},
          {"image", image},
          {"rootfs", rootfs},
          {"user", word(parser, spec.user)},
          {"workingDirectory", word(parser, spec.working_directory)},
          {"labels", pairs(parser, spec.labels)},
          {"idle", idle},
          {"settings", parser.map(checked(parser, spec, settings_keys(parser, spec.settings)))},
          {"memory", one_of(parser, spec.memory_policy, folder_policies)},
          {"skills", one_of(parser, spec.skills_policy, folder_policies)}};
}

}  // namespace

std::optional<EgressGrant> Network::grant() const {
  if (!has_internet && !allow) return std::nullopt;
  EgressGrant grant{.allow = allow.value_or(std::vector<std::string>{})};
  if (!grant.allow.empty()) grant.mode = EgressMode::allow;
  if (has_internet == true) grant.mode = EgressMode::open;
  return egress::normalise(grant).value_or(grant);
}

Result<> read_profile(const Parser& parser, Node node, const std::string& folder, Draft& draft) {
  SandboxRequest& spec = draft.spec;
  const auto repositories = [&](Node list) {
    spec.repositories.clear();
    draft.credential_places.clear();
    return parser.each([&](Node next) { return read_repository(parser, next, draft); })(list);
  };
  Keys keys = machine_keys(parser, spec);
  Network network;
  keys.merge(network_keys(parser, network));
  keys.insert(
      {{"env", [&](Node list) { return read_env(parser, list, spec); }},
       {"environment", [&](Node map) { return read_environment(parser, map, folder, draft); }},
       {"repositories", repositories},
       {"hooks", parser.map(checked(parser, spec, hook_keys(parser, spec.hooks)))},
       {"prebuild",
        [&](Node value) { return read_prebuild(parser, value, spec.prebuild.emplace()); }}});
  TRY(parser.read_map(node, checked(parser, spec, std::move(keys))));
  // `internet: disabled` over a profile closes what that profile allowed, too.
  if (network.allow || network.has_internet == false) draft.network.allow = network.allow;
  if (network.has_internet) draft.network.has_internet = network.has_internet;
  if (spec.image && spec.environment) {
    return fail(Errc::invalid_request,
                "{}: give an `image` or an `environment`, not both; its Dockerfile can begin with "
                "`FROM {}`",
                draft.context.place, *spec.image);
  }
  if (spec.prebuild && spec.prebuild->is_enabled && spec.repositories.empty()) {
    return parser.refuse(node.Mark(), "`prebuild` needs `repositories` to clone and set up");
  }
  return {};
}

}  // namespace berth::compiler
