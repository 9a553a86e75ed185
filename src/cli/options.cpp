#include "cli/options.hpp"

#include <cstdlib>
#include <limits>

#include "base/install.hpp"
#include "base/text.hpp"
#include "cli/terminal.hpp"
#include "cli/workspaces.hpp"

namespace berth::cli {
namespace {

// The object under `key`, made if need be.
json::Object& section(json::Object& request, std::string_view key) {
  json::Value& value = request[key];
  return value.is_object() ? value.get_object() : value.emplace_object();
}

json::Array& list_in(json::Object& request, std::string_view key) {
  json::Value& value = request[key];
  return value.is_array() ? value.get_array() : value.emplace_array();
}

Result<> require_text(std::string_view word) {
  if (!word.empty() && is_utf8(word)) return {};
  return fail(Errc::invalid_request, "it must be UTF-8, and not empty");
}

// A bare name passes berth's own variable on, if there is one.
Take into_environment(json::Object& request) {
  return [&request](const std::string& word) -> Result<> {
    const auto equals = word.find('=');
    const std::string name = word.substr(0, equals);
    if (!require_text(name)) return fail(Errc::invalid_request, "write NAME=VALUE or NAME");
    const char* value = equals != std::string::npos ? &word[equals + 1] : std::getenv(name.c_str());
    if (value != nullptr) section(request, "env")[name] = json::from_bytes(value);
    return {};
  };
}

// Whether the number is in range is for the broker to say.
template <typename Number>
Take into_setting(json::Object& request, std::string_view key,
                  std::string_view group = "settings") {
  return [&request, key, group](const std::string& word) -> Result<> {
    Number number{};
    const char* const last = word.data() + word.size();
    const auto [end, error] = std::from_chars(word.data(), last, number);
    const bool in_range = number > 0 && number <= std::numeric_limits<Number>::max();
    const bool is_taken_away = group == "quotas" && word == "default";
    if (!is_taken_away && (error != std::errc{} || end != last || !in_range)) {
      return fail(Errc::invalid_request, "write a {}number above zero",
                  std::is_integral_v<Number> ? "whole " : "");
    }
    section(request, group)[key] = number;
    return {};
  };
}

Take into_count(json::Object& request, std::string_view key) {
  return [&request, key](const std::string& word) -> Result<> {
    const auto count = parse_number<std::uint32_t>(word);
    if (!count) return fail(Errc::invalid_request, "write a whole number");
    section(request, "quotas")[key] = *count;
    return {};
  };
}

Take into_egress(json::Object& request) {
  return [&request](const std::string& word) -> Result<> {
    TRY(require_text(word));
    if (word == "allow") return fail(Errc::invalid_request, "name the hosts, as in example.com");
    json::Object& grant = section(request, "egress");
    if (word == "off" || word == "open") return into_field(grant, "mode")(word);
    grant.emplace("mode", "allow");
    add_hosts(grant, word);
    return {};
  };
}

Take into_rootfs(json::Object& request) {
  return [&request](const std::string& word) -> Result<> {
    if (word == "readonly" || word == "writable") return into_field(request, "rootfs")(word);
    return fail(Errc::invalid_request, "write readonly or writable");
  };
}

Take into_workspace(json::Object& request) {
  return [&request](const std::string& word) -> Result<> {
    VersionName name;
    TRY(into(name)(word));
    if (name.version) request["workspaceVersion"] = *name.version;
    return into_field(request, "workspace")(name.workspace);
  };
}

Result<std::int64_t> milliseconds_in(const std::string& word) {
  const auto duration = parse_duration(word);
  if (duration && duration->count() > 0) return duration->count();
  return fail(Errc::invalid_request, "write a duration such as 500ms, 10s, 5m or 2h");
}

Take into_timeout(Invocation& invocation) {
  return [&invocation](const std::string& word) -> Result<> {
    invocation.fields["timeoutMs"] = TRY(milliseconds_in(word));
    invocation.timeout = word;
    return {};
  };
}

Take into_idle(json::Object& request) {
  return [&request](const std::string& word) -> Result<> {
    request["idleTimeoutMs"] = word == "never" || word == "0" ? 0 : TRY(milliseconds_in(word));
    return {};
  };
}

Take into_lifetime(json::Object& request) {
  return [&request](const std::string& word) -> Result<> {
    section(request, "settings")["sandboxTimeoutMs"] = TRY(milliseconds_in(word));
    return {};
  };
}

void add_env_and_user(Syntax& syntax, json::Object& request) {
  syntax.option("-e,--env", "K[=V]", into_environment(request),
                "Set a variable, or pass on your own. May repeat");
  syntax.option("-u,--user", "USER", into_field(request, "user"),
                "A name or number, then :GROUP if wanted");
}

}  // namespace

Take into_field(json::Object& request, std::string_view key) {
  return [&request, key](const std::string& word) -> Result<> {
    TRY(require_text(word));
    request[key] = word;
    return {};
  };
}

Take into_list(json::Object& request, std::string_view key) {
  return [&request, key](const std::string& word) -> Result<> {
    TRY(require_text(word));
    for (const std::string_view item : split(word, ',')) list_in(request, key).emplace_back(item);
    return {};
  };
}

Take into_duration(json::Object& request, std::string_view key) {
  return [&request, key](const std::string& word) -> Result<> {
    request[key] = TRY(milliseconds_in(word));
    return {};
  };
}

void add_hosts(json::Object& grant, std::string_view hosts) {
  for (const std::string_view host : split(hosts, ',')) {
    if (!trim(host).empty()) list_in(grant, "allow").emplace_back(to_utf8(host));
  }
}

void add_member_options(Syntax& syntax, json::Object& member) {
  syntax.option("--egress", "HOSTS", into_egress(member),
                "The most that it may grant: off (the default), open, or hosts");
  syntax.option("--max-sandboxes", "N", into_count(member, "sandboxes"), "Default 100");
  syntax.option("--max-workspaces", "N", into_count(member, "workspaces"),
                "Named workspaces and agents (default 100)");
  syntax.option("--max-images", "N", into_count(member, "images"), "Default 10");
  syntax.option("--cpu-cores", "N", into_setting<double>(member, "cpuCores", "quotas"),
                "The most for a sandbox (default: the deployment's setting)");
  syntax.option("--memory-mib", "N", into_setting<std::int64_t>(member, "memoryMib", "quotas"),
                "Likewise");
  syntax.option("--max-processes", "N",
                into_setting<std::int64_t>(member, "maxProcesses", "quotas"), "Likewise");
  syntax.option("--disk-mib", "N", into_setting<std::int64_t>(member, "diskMib", "quotas"),
                "Likewise");
}

Take into_labels(json::Object& request) {
  return [&request](const std::string& word) -> Result<> {
    TRY(require_text(word));
    const auto equals = word.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return fail(Errc::invalid_request, "write KEY=VALUE");
    }
    section(request, "labels")[word.substr(0, equals)] = word.substr(equals + 1);
    return {};
  };
}

void add_egress_option(Syntax& syntax, json::Object& request) {
  syntax.option("--egress", "HOSTS", into_egress(request),
                "Where it may connect: off, open, or hosts. May repeat");
}

void add_sandbox_options(Syntax& syntax, json::Object& sandbox) {
  add_env_and_user(syntax, sandbox);
  syntax.option("-w,--workdir", "PATH", into_field(sandbox, "workingDirectory"),
                "Where commands start");
  syntax.option("--image", "IMAGE", into_field(sandbox, "image"), "One from `berth image ls`");
  syntax.option("--provider", "NAME", into_field(sandbox, "provider"),
                "One from `berth providers`");
  syntax.option("--rootfs", "MODE", into_rootfs(sandbox),
                "readonly (the default), or writable with a root user");
  syntax.option("--workspace", "W[@N]", into_workspace(sandbox),
                "Keep the files in this workspace, made if need be");
  syntax.option("--workspace-mode", "MODE", into_field(sandbox, "workspaceMode"),
                "write (the default), read-only, or fork for a private copy");
  syntax.option("--workspace-path", "PATH", into_field(sandbox, "workspacePath"),
                "Where the workspace is (default /workspace)");
  syntax.option("--agent", "NAME|FILE", into_field(sandbox, "agent"),
                "Whose profile, /memory and /skills it has");
  add_egress_option(syntax, sandbox);
  syntax.option("--secret", "NAME", into_list(sandbox, "secrets"),
                "Give it this secret as a variable. May repeat");
  syntax.option("--label", "K=V", into_labels(sandbox), "Add a label. May repeat");
  syntax.option("--cpu-cores", "N", into_setting<double>(sandbox, "cpuCores"),
                "Limit CPU time (default 1.5)");
  syntax.option("--memory-mib", "N", into_setting<std::int64_t>(sandbox, "memoryMib"),
                "Limit memory (default 2048)");
  syntax.option("--max-processes", "N", into_setting<std::int64_t>(sandbox, "maxProcesses"),
                "Limit processes and threads (default 512)");
  syntax.option("--disk-mib", "N", into_setting<std::int64_t>(sandbox, "diskMib"),
                "Limit the size of its files (default: no limit)");
  syntax.option("--swap-mib", "N", into_setting<std::int64_t>(sandbox, "swapMib"),
                "Give a VM swap (default: none)");
  syntax.option("--idle", "TIME", into_idle(sandbox),
                "Stop it when idle for so long, or `never` (default 30m)");
  syntax.option("--lifetime", "TIME", into_lifetime(sandbox),
                "Save and stop each run of its machine after so long");
}

void add_machine_options(Syntax& syntax, json::Object& sandbox) {
  syntax.option("--secret", "NAME", into_list(sandbox, "secrets"),
                "Give it this secret as a variable. May repeat");
  syntax.option("-e,--env", "K[=V]", into_environment(sandbox),
                "Set a variable, or pass on your own. May repeat");
  add_egress_option(syntax, sandbox);
  syntax.option("--cpu-cores", "N", into_setting<double>(sandbox, "cpuCores"),
                "Limit CPU time (default 1.5)");
  syntax.option("--image", "IMAGE", into_field(sandbox, "image"), "In place of `dev`");
  syntax.option("--provider", "NAME", into_field(sandbox, "provider"),
                "In place of the first that makes this kind");
}

void add_context_options(Syntax& syntax, json::Object& command) {
  add_env_and_user(syntax, command);
  const auto into_cwd = [&command](const std::string& word) -> Result<> {
    command["cwd"] = json::from_bytes(word);
    return {};
  };
  syntax.option("-w,--workdir", "PATH", into_cwd, "Where the command starts");
}

void add_overrides(Syntax& syntax, std::string& provider, std::string& name) {
  syntax.option("--provider", "NAME", into(provider), "In place of the profile's adapter");
  syntax.option("--name", "AGENT", into(name), "In place of the file's `name`, or its folder's");
}

void add_json_flag(Syntax& syntax, bool& as_json) {
  syntax.flag("--json", as_json, "Print JSON");
}

void Invocation::add_options(Syntax& syntax) {
  syntax.flag("-i,--interactive", interactive, "Forward standard input");
  syntax.flag("-t,--tty", terminal, "Give the command a terminal");
  syntax.option("--timeout", "TIME", into_timeout(*this),
                "End the command after 500ms, 10s, 5m, 2h or the like");
  syntax.command_line = &argv;
}

json::Object Invocation::request() const {
  json::Object request = fields;
  if (!argv.empty()) {
    auto& words = request["argv"].emplace_array();
    for (const auto& word : argv) words.push_back(json::from_bytes(word));
  }
  if (interactive) request["openStdin"] = true;
  if (terminal) {
    const auto [rows, cols] = terminal_size();
    request["terminal"] = json::Object{{"rows", rows}, {"cols", cols}};
    if (const auto term = environment_variable("TERM")) {
      section(request, "env").emplace("TERM", json::from_bytes(*term));  // Unless it was given.
    }
  }
  return request;
}

}  // namespace berth::cli
