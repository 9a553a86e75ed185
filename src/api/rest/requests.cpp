#include "api/rest/requests.hpp"

#include "base/signals.hpp"

namespace berth::api {
namespace {

Result<> normalise_grants(SandboxRequest& request) {
  if (request.egress) request.egress = TRY(egress::normalise(*request.egress));
  if (request.environment && request.environment->egress) {
    request.environment->egress = TRY(egress::normalise(*request.environment->egress));
  }
  if (!request.profile) return {};
  SandboxRequest profile = *request.profile;
  TRY(normalise_grants(profile));
  request.profile = std::make_shared<SandboxRequest>(std::move(profile));
  return {};
}

}  // namespace

Result<EgressGrant> read_egress(const json::Value& value, const char* path) {
  return egress::normalise(TRY(read_grant(value, path)));
}

Result<SandboxRequest> read_sandbox_request(const json::Value& value, const char* path) {
  SandboxRequest request = TRY(read_request(value, path));
  TRY(normalise_grants(request));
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
                                 .timeout_ms = fields.integer("timeoutMs"),
                                 .shell = fields.text("shell"),
                                 .resets_shell = fields.boolean("resetShell").value_or(false)};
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
