#include "api/rest/requests.hpp"

#include <set>

#include "base/signals.hpp"

namespace berth::api {
namespace {

std::vector<std::string> read_secrets(Fields& fields) {
  const std::vector<std::string> listed = fields.list_of_text("secrets");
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

}  // namespace

Result<Settings> read_settings(const json::Value& value, const char* path) {
  Fields fields(value, path);
  const Settings settings{.cpu_cores = fields.number("cpuCores"),
                          .memory_mib = fields.integer("memoryMib"),
                          .max_processes = fields.integer("maxProcesses"),
                          .sandbox_timeout_ms = fields.integer("sandboxTimeoutMs"),
                          .disk_mib = fields.integer("diskMib")};
  TRY(fields.finish());
  return settings;
}

Result<EgressGrant> read_egress(const json::Value& value, const char* path) {
  Fields fields(value, path);
  const auto mode = parse_egress_mode(fields.text("mode").value_or(""));
  if (!mode) fields.reject("mode", "off, allow or open");
  std::vector<std::string> allow = fields.list_of_text("allow");
  TRY(fields.finish());
  return egress::normalise({*mode, std::move(allow)});
}

Result<SandboxRequest> read_sandbox_request(const json::Value& value) {
  Fields fields(value);
  SandboxRequest request{.name = fields.text("name"),
                         .provider = fields.text("provider"),
                         .image = fields.text("image"),
                         .writable_root = read_writable_root(fields),
                         .user = fields.text("user"),
                         .working_directory = fields.text("workingDirectory"),
                         .env = fields.map_of_bytes("env"),
                         .labels = fields.map_of_text("labels"),
                         .secrets = read_secrets(fields),
                         .workspace = fields.text("workspace"),
                         .workspace_mode = read_workspace_mode(fields),
                         .workspace_version = fields.integer("workspaceVersion"),
                         .workspace_path = fields.text("workspacePath"),
                         .agent = fields.text("agent"),
                         .idle_timeout_ms = fields.integer("idleTimeoutMs")};
  if (const auto* settings = fields.value("settings"))
    request.settings = TRY(read_settings(*settings, "settings."));
  if (const auto* egress = fields.value("egress"))
    request.egress = TRY(read_egress(*egress, "egress."));
  TRY(fields.finish());
  return request;
}

Result<broker::CommandRequest> read_command_request(Fields& fields) {
  broker::CommandRequest request{.argv = fields.list_of_bytes("argv"),
                                 .script = fields.bytes("command"),
                                 .env = fields.map_of_bytes("env"),
                                 .cwd = fields.bytes("cwd"),
                                 .user = fields.text("user"),
                                 .input = fields.bytes("stdin").value_or(""),
                                 .open_input = fields.boolean("openStdin").value_or(false),
                                 .timeout_ms = fields.integer("timeoutMs")};
  if (const auto* terminal = fields.value("terminal")) {
    Fields size(*terminal, "terminal.");
    request.terminal = TRY(read_terminal_size(size));
  }
  TRY(fields.finish());
  TRY(broker::validate(request));
  return request;
}

Result<wire::TerminalSize> read_terminal_size(Fields& fields) {
  wire::TerminalSize size;
  size.rows = static_cast<std::uint16_t>(fields.integer("rows", 1, UINT16_MAX).value_or(size.rows));
  size.cols = static_cast<std::uint16_t>(fields.integer("cols", 1, UINT16_MAX).value_or(size.cols));
  TRY(fields.finish());
  return size;
}

Result<int> read_signal(Fields& fields) {
  const auto number = parse_signal(fields.text("signal").value_or(""));
  if (!number) fields.reject("signal", "a signal's name or number, such as SIGINT");
  TRY(fields.finish());
  return number.value_or(0);
}

}  // namespace berth::api
