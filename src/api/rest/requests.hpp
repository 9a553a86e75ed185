#pragma once

#include "api/rest/fields.hpp"
#include "broker/commands.hpp"

// The broker's requests, from JSON.
namespace berth::api {

Result<SandboxRequest> read_sandbox_request(const json::Value& value);

// Finishes `fields`, so read any others of the same object first.
Result<broker::CommandRequest> read_command_request(Fields& fields);
Result<wire::TerminalSize> read_terminal_size(Fields& fields);
Result<int> read_signal(Fields& fields);

}  // namespace berth::api
