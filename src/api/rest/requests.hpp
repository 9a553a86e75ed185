#pragma once

#include "api/rest/fields.hpp"
#include "broker/commands.hpp"

// The broker's requests, from JSON.
namespace berth::api {

// `path` is as for Fields.
Result<Settings> read_settings(const json::Value& value, const char* path);
Result<EgressGrant> read_egress(const json::Value& value, const char* path);
Result<SandboxRequest> read_sandbox_request(const json::Value& value);

// Finishes `fields`, so read any others of the same object first.
Result<broker::CommandRequest> read_command_request(Fields& fields);
Result<wire::TerminalSize> read_terminal_size(Fields& fields);
Result<int> read_signal(Fields& fields);

}  // namespace berth::api
