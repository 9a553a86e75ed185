#pragma once

#include <string>

#include "cli/broker.hpp"

namespace berth::cli::up {

// Starts the sandbox's machine, and shows on standard error what its clones and hooks print.
Async<Result<>> boot(Broker& broker, const std::string& sandbox);

// Into a workspace that is still empty.
Async<Result<>> copy_folder(Broker& broker, const std::string& sandbox, UniqueFd folder);

// Runs images/dev/start-up.sh there, and shows its output likewise. Returns its exit code.
Async<Result<int>> start_up(Broker& broker, const std::string& sandbox, json::Object variables);

}  // namespace berth::cli::up
