#pragma once

#include <string>

#include "cli/broker.hpp"

namespace berth::cli::up {

// Fetches the keys that the start-up script has made, and writes `folder`/ssh_config, whose path it
// returns. That has one host, berth-NAME, which is reached through `berth exec`.
Async<Result<std::string>> configure_ssh(Broker& broker, const std::string& sandbox,
                                         const std::string& folder);

}  // namespace berth::cli::up
