#pragma once

#include "broker/commands.hpp"
#include "profile/fields.hpp"
#include "profile/json.hpp"

// The broker's requests, from JSON.
namespace berth::api {

// `path` is as for Fields.
Result<EgressGrant> read_egress(const json::Value& value, const char* path);
Result<SandboxRequest> read_sandbox_request(const json::Value& value, const char* path = "");

// Finishes `fields`, so read any others of the same object first.
Result<broker::CommandRequest> read_command_request(Fields& fields);
Result<wire::TerminalSize> read_terminal_size(Fields& fields);
Result<int> read_signal(Fields& fields);

}  // namespace berth::api
