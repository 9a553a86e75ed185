#include "base/text.hpp"
#include "profile/json.hpp"

namespace berth {
namespace {

template <typename T>
void set(json::Object& view, std::string_view key, const std::optional<T>& value) {
  if (value) view[key] = *value;
}

template <typename T>
void set_unless_empty(json::Object& view, std::string_view key, const T& value) {
  if (!value.empty()) view[key] = value;
}

json::Object object_of(const StringMap& map) {
  json::Object view;
  for (const auto& [key, value] : map) view[key] = json::from_bytes(value);
  return view;
}

json::Object view_of(const HookTimeouts& hooks) {
  json::Object view;
  set(view, "cloneTimeoutMs", hooks.clone_ms);
  set(view, "fetchTimeoutMs", hooks.fetch_ms);
  set(view, "setupTimeoutMs", hooks.setup_ms);
  set(view, "startTimeoutMs", hooks.start_ms);
  return view;
}

json::Object view_of(const Environment& environment) {
  json::Object view{{"dockerfile", environment.dockerfile}};
  set_unless_empty(view, "target", environment.target);
  set_unless_empty(view, "buildArgs", object_of(environment.build_args));
  set_unless_empty(view, "verifyCommand", environment.verify_command);
  set(view, "timeoutMs", environment.timeout_ms);
  if (environment.egress) view["egress"] = view_of(*environment.egress);
  return view;
}

json::Object view_of(const Prebuilding& prebuild) {
  json::Object view{{"enabled", prebuild.is_enabled}};
  set(view, "everyMs", prebuild.every_ms);
  return view;
}

}  // namespace

json::Array array_of(const std::vector<std::string>& texts) {
  json::Array array;
  for (const std::string& text : texts) array.emplace_back(to_utf8(text));
  return array;
}

json::Object view_of(const Settings& settings) {
  json::Object view;
  set(view, "cpuCores", settings.cpu_cores);
  set(view, "memoryMib", settings.memory_mib);
  set(view, "maxProcesses", settings.max_processes);
  set(view, "diskMib", settings.disk_mib);
  set(view, "memoryReservedMib", settings.memory_reserved_mib);
  set(view, "swapMib", settings.swap_mib);
  set(view, "sandboxTimeoutMs", settings.sandbox_timeout_ms);
  return view;
}

json::Object view_of(const EgressGrant& grant) {
  json::Object view{{"mode", name_of(grant.mode)}};
  if (grant.mode == EgressMode::allow || !grant.allow.empty())
    view["allow"] = array_of(grant.allow);
  return view;
}

json::Array view_of(const std::vector<GitRepository>& repositories) {
  json::Array views;
  for (const GitRepository& repository : repositories) {
    json::Object view{{"url", repository.url}, {"path", repository.path}};
    set_unless_empty(view, "ref", repository.ref);
    set_unless_empty(view, "credential", repository.credential);
    set_unless_empty(view, "username", repository.username);
    views.emplace_back(std::move(view));
  }
  return views;
}

json::Object view_of_profile(const SandboxRequest& profile) {
  json::Object view;
  set(view, "agent", profile.agent);
  set(view, "provider", profile.provider);
  set(view, "image", profile.image);
  view["fingerprint"] = profile.fingerprint ? json::Value(*profile.fingerprint) : json::Value();
  if (profile.environment) view["environment"] = view_of(*profile.environment);
  if (profile.writable_root) view["rootfs"] = *profile.writable_root ? "writable" : "readonly";
  set(view, "user", profile.user);
  set(view, "workingDirectory", profile.working_directory);
  if (profile.egress) view["egress"] = view_of(*profile.egress);
  set_unless_empty(view, "env", object_of(profile.env));
  set_unless_empty(view, "forwardEnv", array_of(profile.forward_env));
  set_unless_empty(view, "secrets", array_of(profile.secrets));
  set_unless_empty(view, "labels", object_of(profile.labels));
  set_unless_empty(view, "settings", view_of(profile.settings));
  set(view, "idleTimeoutMs", profile.idle_timeout_ms);
  set_unless_empty(view, "repositories", view_of(profile.repositories));
  set_unless_empty(view, "hooks", view_of(profile.hooks));
  if (profile.prebuild) view["prebuild"] = view_of(*profile.prebuild);
  set(view, "memory", profile.memory_policy);
  set(view, "skills", profile.skills_policy);
  return view;
}

}  // namespace berth
