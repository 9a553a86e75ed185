#pragma once

#include "broker/commands.hpp"

// A shell session is no process, but a file in the sandbox. Each command gets a new shell, which
// reads the file first and rewrites it last. So nothing that a command does can wedge its session,
// and the session outlasts a stop.
namespace berth::broker {

// They keep programs from waiting for a person.
const StringMap& unattended_variables();

// Sets the script and the prelude. `supplied` are the sandbox's variables, which may be secrets and
// so are not written down. Only a command that is awaited changes the session.
void put_in_session(wire::StartCommand& command, const CommandRequest& request,
                    const StringMap& supplied);

}  // namespace berth::broker
