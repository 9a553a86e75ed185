#pragma once

#include "broker/commands.hpp"

// A shell session is no process, but a file in the sandbox. Each command gets a new shell, which
// reads the file first and rewrites it last. So nothing that a command does can wedge its session,
// and the session outlasts a stop.
namespace berth::broker {

// They keep programs from waiting for a person.
const StringMap& unattended_variables();

// `supplied` are the sandbox's variables, which may be secrets and so are not written down.
std::string script_in_session(const CommandRequest& request, const StringMap& supplied,
                              bool keeps_changes);

}  // namespace berth::broker
