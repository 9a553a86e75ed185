#include "api/rest/views.hpp"

#include <array>

#include "base/signals.hpp"
#include "base/text.hpp"

namespace berth::api {
namespace {

constexpr int timeout_exit_code = 124;

// A guest may send a number that has no name, which gets the last.
template <typename Enum, std::size_t Count>
const char* named(Enum value, const std::array<const char*, Count>& names) {
  return names[std::min<std::size_t>(std::to_underlying(value), Count - 1)];
}

void add_lifecycle(json::Object& view, const broker::Sandbox& sandbox) {
  const lifecycle::Lifecycle& life = sandbox.lifecycle();
  const lifecycle::Record& record = life.record();
  view["idleTimeoutMs"] = life.idle_timeout();
  if (life.is_awake()) view["startedAt"] = format_time(record.started);
  for (const auto& [key, time] : {std::pair("idleAt", life.idle_deadline(unix_time_ms())),
                                  std::pair("expiresAt", life.expiry())}) {
    if (time != lifecycle::never) view[key] = format_time(time);
  }
  if (sandbox.last_woken()) view["lastWake"] = view_of(*sandbox.last_woken());
  const bool is_down =
      record.state == broker::State::stopped || record.state == broker::State::failed;
  if (is_down && record.stopped != 0) {
    view["lastStop"] = json::Object{{"reason", name_of(record.stop_reason)},
                                    {"at", format_time(record.stopped)},
                                    {"saved", record.is_saved}};
  }
}

json::Object traits_view(const lifecycle::Traits& traits) {
  json::Object view{{"savedState", named(traits.saved_state, std::array{"in_place", "snapshot"})},
                    {"pause", traits.pauses},
                    {"snapshots", traits.snapshots},
                    {"snapshotStopsMachine", traits.snapshot_stops_machine},
                    {"snapshotsKeepProcesses", traits.snapshots_keep_processes},
                    {"stopKeepsProcesses", traits.stop_keeps_processes},
                    {"idleOwner", traits.owns_idleness ? "provider" : "broker"}};
  if (traits.default_idle) view["defaultIdleMs"] = *traits.default_idle;
  if (traits.max_lifetime) view["maxLifetimeMs"] = *traits.max_lifetime;
  return view;
}

const char* state_of(const wire::CommandInfo& command) {
  if (!command.outcome) return "running";
  return command.has_processes ? "lingering" : "ended";
}

}  // namespace

std::string mode_text(std::uint32_t mode) {
  return format("{:04o}", mode & 07777);
}

json::Object view_of(const broker::Woken& woken) {
  return {{"how", name_of(woken.wake.how)},
          {"processesSurvived", woken.wake.processes_survived},
          {"at", format_time(woken.time_ms)},
          {"notes", array_of(woken.notes)}};
}

json::Object view_of(const broker::Usage& usage) {
  json::Object view;
  if (usage.cpu_ms) view["cpuMs"] = *usage.cpu_ms;
  if (usage.memory_bytes) view["memoryBytes"] = *usage.memory_bytes;
  if (usage.disk_bytes) view["diskBytes"] = *usage.disk_bytes;
  return view;
}

json::Object view_of(const store::SnapshotRecord& snapshot, const broker::Sandbox& sandbox) {
  return {{"id", snapshot.id},
          {"sandbox", sandbox.record().name},
          {"workspace", sandbox.folders().workspace()->key.name},
          {"version", snapshot.version},
          {"createdAt", format_time(snapshot.created_ms)}};
}

json::Object view_of(const broker::Sandbox& sandbox) {
  const auto& record = sandbox.record();
  const SandboxSpec& spec = record.spec;
  json::Array env_names;
  for (const auto& [name, value] : spec.env) env_names.emplace_back(name);
  for (const auto& [name, sealed] : spec.sealed_env) env_names.emplace_back(name);
  json::Object labels;
  for (const auto& [key, value] : spec.labels) labels[key] = value;
  std::vector<std::string> notes = record.notes;
  for (std::string& note : sandbox.folders().unreported()) notes.push_back(std::move(note));
  if (const auto how = sandbox.restraint()) notes.push_back(explain(*how, record.name));
  for (std::string& note : sandbox.hooks().notes()) notes.push_back(std::move(note));
  for (std::string& note : sandbox.network().notes()) notes.push_back(std::move(note));

  json::Object view{{"name", record.name},
                    {"id", record.id},
                    {"owner", record.owner},
                    {"state", name_of(sandbox.state())},
                    {"provider", spec.provider},
                    {"image", spec.image},
                    {"rootfs", spec.writable_root ? "writable" : "readonly"},
                    {"user", spec.user},
                    {"workingDirectory", spec.working_directory},
                    {"envNames", std::move(env_names)},
                    {"labels", std::move(labels)},
                    {"settings", view_of(spec.settings)},
                    {"egress", view_of(spec.egress)},
                    {"secrets", array_of(spec.secrets)},
                    {"notes", array_of(notes)},
                    {"createdAt", format_time(record.created_ms)}};
  if (const auto* binding = sandbox.folders().workspace()) {
    view.insert(
        {{"workspace", binding->key.name},
         {"workspaceMode", name_of(spec.workspace.mode)},
         {"workspacePath", to_utf8(binding->path)},
         {"privateWorkspace", workspace::kind_of(binding->key) == workspace::Kind::sandbox}});
  }
  if (!spec.agent.empty()) view["agent"] = spec.agent;
  if (!spec.repositories.empty()) view["repositories"] = view_of(spec.repositories);
  if (!record.hooks.prebuild.empty()) view["prebuild"] = record.hooks.prebuild;
  add_lifecycle(view, sandbox);
  return view;
}

json::Object view_of(const store::DecisionRecord& record, const broker::Sandbox& sandbox) {
  const egress::Decision decision = broker::decision_of(record);
  json::Object view{
      {"host", record.host},
      {"allowed", !decision.is_denial()},
      {"verdict", record.verdict},
      {"detail", to_utf8(decision.sentence(broker::Network::granting(sandbox.record())))},
      {"count", record.count},
      {"firstAt", format_time(record.first_ms)},
      {"lastAt", format_time(record.last_ms)}};
  if (record.port != 0) view["port"] = record.port;
  if (!record.address.empty()) view["address"] = record.address;
  if (const std::string rule = decision.missing_rule(); !rule.empty()) view["allowWith"] = rule;
  return view;
}

json::Object view_of(const wire::Outcome& outcome, const broker::Sandbox& sandbox,
                     std::optional<std::int64_t> began_ms) {
  using wire::Reason;
  constexpr std::array reasons{"exited",        "signalled", "timed_out",
                               "out_of_memory", "cancelled", "lost"};
  json::Object view{
      {"exitCode", outcome.reason == Reason::timed_out ? timeout_exit_code : outcome.exit_code},
      {"reason", named(outcome.reason, reasons)},
      {"durationMs", outcome.duration_ms}};
  if (outcome.signal != 0) view["signal"] = signal_name(outcome.signal);
  if (const auto limit = sandbox.spec().settings.memory_mib;
      limit && outcome.reason == Reason::out_of_memory) {
    view["memoryLimitMib"] = *limit;
  }
  const bool is_stopping = sandbox.state() == broker::State::stopping && !sandbox.is_removing();
  if (is_stopping && outcome.reason == Reason::cancelled) {
    view["stopReason"] = name_of(sandbox.lifecycle().record().stop_reason);
  }
  if (!began_ms) return view;
  json::Array denied;
  for (const auto& denial : sandbox.network().denials(*began_ms, outcome.duration_ms)) {
    denied.emplace_back(view_of(denial, sandbox));
  }
  if (!denied.empty()) view["egressDenied"] = std::move(denied);
  return view;
}

json::Object view_of(const wire::CommandInfo& command, const broker::Sandbox& sandbox) {
  json::Object view{
      {"id", to_utf8(command.id)},           {"pid", command.pid},
      {"command", to_utf8(command.command)}, {"state", state_of(command)},
      {"terminal", command.terminal},        {"startedAt", format_time(command.started_ms)},
      {"outputBytes", command.output_bytes}};
  if (command.outcome) view["outcome"] = view_of(*command.outcome, sandbox, command.started_ms);
  return view;
}

json::Object view_of(const wire::FileInfo& file) {
  json::Object view;
  json::set_text(view, "name", file.name);
  view.insert({{"type", named(file.type, std::array{"file", "directory", "symlink", "other"})},
               {"size", file.size},
               {"mode", mode_text(file.mode)},
               {"uid", file.uid},
               {"gid", file.gid},
               {"modifiedAt", format_time(file.modified_ms)}});
  if (file.type == wire::FileType::symlink) json::set_text(view, "target", file.target);
  return view;
}

json::Object view_of(const store::ImageRecord& image) {
  return {{"name", image.name},
          {"builtIn", false},
          {"provider", image.provider},
          {"env", array_of(image.env)},
          {"workingDirectory", image.working_directory},
          {"user", image.user},
          {"layers", image.layers},
          {"sizeBytes", image.size_bytes},
          {"createdAt", format_time(image.created_ms)}};
}

json::Object view_of(const provider::Capabilities& capabilities) {
  json::Array egress_modes;
  for (const EgressMode mode : capabilities.egress_modes) egress_modes.emplace_back(name_of(mode));
  json::Array settings;
  if (capabilities.limits_cpu) settings.emplace_back("cpuCores");
  if (capabilities.limits_memory) settings.emplace_back("memoryMib");
  if (capabilities.limits_processes) settings.emplace_back("maxProcesses");
  if (capabilities.limits_disk) settings.emplace_back("diskMib");
  if (capabilities.reserves_memory) settings.emplace_back("memoryReservedMib");
  if (capabilities.swap) settings.emplace_back("swapMib");
  if (capabilities.limits_lifetime) settings.emplace_back("sandboxTimeoutMs");
  json::Object view{
      {"isolation", named(capabilities.isolation, std::array{"none", "namespaces", "vm"})},
      {"egressModes", std::move(egress_modes)},
      {"egressPath", named(capabilities.egress_path, std::array{"direct", "proxy", "transparent"})},
      {"opensDirectly", capabilities.opens_directly},
      {"exposures", array_of(capabilities.exposures)},
      {"hostImage", capabilities.host_image},
      {"settings", std::move(settings)},
      {"offersVms", capabilities.offers_vms},
      {"hosted", capabilities.is_remote},
      {"images", capabilities.images},
      {"imports", capabilities.images && capabilities.imports.has_value()},
      {"builds", capabilities.builds.has_value()},
      {"writableRootfs", capabilities.writable_root},
      {"switchUser", capabilities.switch_user},
      {"survivesOutOfMemory", capabilities.survives_out_of_memory},
      {"readOnlyPaths", capabilities.read_only_paths},
      {"reportsLimits", capabilities.reports_limits}};
  const json::Object traits = traits_view(capabilities.lifecycle);
  view.insert(traits.begin(), traits.end());
  return view;
}

json::Object view_of(const Finding& finding) {
  json::Object view{{"step", finding.step},
                    {"verdict", named(finding.verdict, std::array{"ok", "warning", "failed"})},
                    {"detail", to_utf8(finding.detail)}};
  if (!finding.fix.empty()) view["fix"] = to_utf8(finding.fix);
  return view;
}

void note_start(json::Object& problem, const Error& error, std::optional<bool> started) {
  problem["started"] = started ? json::Value(*started) : json::Value(nullptr);
  if (error.code != Errc::machine_lost) return;
  const char* fate = "may have started";
  if (started) fate = *started ? "had started, and its result is lost" : "did not start";
  problem["detail"] = to_utf8(format("the command {}; {}", fate, error.message));
  if (started == true) problem["reason"] = "lost";
}

}  // namespace berth::api
