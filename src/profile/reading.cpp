#include <set>

#include "profile/fields.hpp"
#include "profile/json.hpp"
#include "profile/profile.hpp"

namespace berth {
namespace {

std::vector<std::string> read_names(Fields& fields, std::string_view key) {
  const std::vector<std::string> listed = fields.list_of_text(key);
  const std::set<std::string> sorted(listed.begin(), listed.end());
  return {sorted.begin(), sorted.end()};
}

std::optional<bool> read_writable_root(Fields& fields) {
  const auto rootfs = fields.text("rootfs");
  if (!rootfs) return std::nullopt;
  if (rootfs != "writable" && rootfs != "readonly") fields.reject("rootfs", "readonly or writable");
  return rootfs == "writable";
}

std::optional<WorkspaceMode> read_workspace_mode(Fields& fields) {
  const auto name = fields.text("workspaceMode");
  const auto mode = parse_workspace_mode(name.value_or(""));
  if (name && !mode) fields.reject("workspaceMode", "write, read-only or fork");
  return mode;
}

std::optional<MachineKind> read_isolation(Fields& fields) {
  const auto name = fields.text("isolation");
  if (!name) return std::nullopt;
  if (name != "container" && name != "vm") fields.reject("isolation", "container or vm");
  return name == "vm" ? MachineKind::vm : MachineKind::container;
}

Result<GitRepository> read_repository(const json::Value& value, const std::string& path) {
  if (const auto* url = value.if_string()) {
    return GitRepository{.url = std::string(*url), .path = usual_path_of(*url)};
  }
  Fields fields(value, path);
  const std::string url = fields.text("url").value_or("");
  GitRepository repository{
      url, fields.text("ref").value_or(""), fields.text("path").value_or(usual_path_of(url)),
      fields.text("credential").value_or(""), fields.text("username").value_or("")};
  TRY(fields.finish());
  return repository;
}

Result<HookTimeouts> read_hooks(const json::Value& value, const std::string& path) {
  Fields fields(value, path);
  const HookTimeouts hooks{fields.integer("cloneTimeoutMs"), fields.integer("fetchTimeoutMs"),
                           fields.integer("setupTimeoutMs"), fields.integer("startTimeoutMs")};
  TRY(fields.finish());
  return hooks;
}

Result<Environment> read_environment(const json::Value& value, const std::string& path) {
  Fields fields(value, path);
  Environment environment{fields.text("dockerfile").value_or(Environment{}.dockerfile),
                          fields.text("target").value_or(""), fields.map_of_text("buildArgs"),
                          fields.text("verifyCommand").value_or(""), fields.integer("timeoutMs")};
  if (const auto* egress = fields.value("egress")) {
    environment.egress = TRY(read_grant(*egress, path + "egress."));
  }
  TRY(fields.finish());
  return environment;
}

Result<Prebuilding> read_prebuild(const json::Value& value, const std::string& path) {
  Fields fields(value, path);
  const Prebuilding prebuild{fields.boolean("enabled").value_or(true), fields.integer("everyMs")};
  TRY(fields.finish());
  return prebuild;
}

Result<> read_parts(Fields& fields, const std::string& path, SandboxRequest& request) {
  const auto read = [&](const char* key, auto reader, auto& part) -> Result<> {
    if (const auto* value = fields.value(key)) part = TRY(reader(*value, path + key + "."));
    return {};
  };
  TRY(read("settings", read_settings, request.settings));
  TRY(read("egress", read_grant, request.egress));
  TRY(read("hooks", read_hooks, request.hooks));
  TRY(read("environment", read_environment, request.environment));
  TRY(read("prebuild", read_prebuild, request.prebuild));
  const auto* repositories = fields.value("repositories");
  if (repositories == nullptr) return {};
  if (!repositories->is_array()) {
    fields.reject("repositories", "a list");
    return {};
  }
  for (const json::Value& element : repositories->get_array()) {
    request.repositories.push_back(TRY(read_repository(element, path + "repositories.")));
  }
  return {};
}

}  // namespace

Result<Settings> read_settings(const json::Value& value, const std::string& path) {
  Fields fields(value, path);
  const Settings settings{.cpu_cores = fields.number("cpuCores"),
                          .memory_mib = fields.integer("memoryMib"),
                          .max_processes = fields.integer("maxProcesses"),
                          .sandbox_timeout_ms = fields.integer("sandboxTimeoutMs"),
                          .disk_mib = fields.integer("diskMib"),
                          .memory_reserved_mib = fields.integer("memoryReservedMib"),
                          .swap_mib = fields.integer("swapMib")};
  TRY(fields.finish());
  return settings;
}

Result<EgressGrant> read_grant(const json::Value& value, const std::string& path) {
  Fields fields(value, path);
  const auto mode = parse_egress_mode(fields.text("mode").value_or(""));
  if (!mode) fields.reject("mode", "off, allow or open");
  std::vector<std::string> allow = fields.list_of_text("allow");
  TRY(fields.finish());
  return EgressGrant{*mode, std::move(allow)};
}

Result<SandboxRequest> read_request(const json::Value& value, const std::string& path) {
  Fields fields(value, path);
  SandboxRequest request{.name = fields.text("name"),
                         .provider = fields.text("provider"),
                         .image = fields.text("image"),
                         .writable_root = read_writable_root(fields),
                         .user = fields.text("user"),
                         .working_directory = fields.text("workingDirectory"),
                         .env = fields.map_of_bytes("env"),
                         .labels = fields.map_of_text("labels"),
                         .secrets = read_names(fields, "secrets"),
                         .workspace = fields.text("workspace"),
                         .workspace_mode = read_workspace_mode(fields),
                         .workspace_version = fields.integer("workspaceVersion"),
                         .workspace_path = fields.text("workspacePath"),
                         .agent = fields.text("agent"),
                         .idle_timeout_ms = fields.integer("idleTimeoutMs"),
                         .forward_env = read_names(fields, "forwardEnv"),
                         .forwarded = fields.map_of_bytes("forwardedValues"),
                         .fingerprint = fields.text("fingerprint"),
                         .memory_policy = fields.text("memory"),
                         .skills_policy = fields.text("skills"),
                         .isolation = read_isolation(fields)};
  TRY(read_parts(fields, path, request));
  if (const auto* profile = path.empty() ? fields.value("profile") : nullptr) {
    request.profile = std::make_shared<SandboxRequest>(TRY(read_request(*profile, "profile.")));
  }
  TRY(fields.finish());
  return request;
}

}  // namespace berth
