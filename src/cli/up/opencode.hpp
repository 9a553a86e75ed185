#pragma once

#include <cstdint>
#include <string>

#include "cli/broker.hpp"

namespace berth::cli::up {

inline constexpr std::uint16_t opencode_port = 4096;

// The command that connects to `url`, in the form that this computer's OpenCode takes, or if it has
// none the sandbox's.
Async<std::string> opencode_command(Broker& broker, const std::string& sandbox,
                                    const std::string& url);

}  // namespace berth::cli::up
