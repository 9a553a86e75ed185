#pragma once

#include "broker/commands.hpp"

namespace berth::api::e2b {

// Where a template's image has the files for /workspace and /work, which are mounted over its own.
inline constexpr std::string_view seed_folder = "/var/lib/berth-template";

// Runs as the SDKs' commands do: in the template's folder or else the user's home.
broker::CommandRequest login_command(const broker::Sandbox& sandbox, std::vector<std::string> argv);

// Wakes the sandbox. If it has no processes, runs its template's start command, and waits until
// the template says that it is ready.
Async<Result<>> boot(broker::Sandbox& sandbox);

}  // namespace berth::api::e2b
