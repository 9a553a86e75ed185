#pragma once

#include <string>

#include "cli/broker.hpp"
#include "cli/exit.hpp"
#include "cli/options.hpp"

// Runs a command in a sandbox as if it were a local one: its input, output, terminal, signals and
// exit status become berth's own. Once a process at most, as signal handlers stay behind.
namespace berth::cli {

Async<Result<Exit>> relay_in_sandbox(Broker broker, const std::string& sandbox,
                                     const Invocation& invocation);

// `sandbox` is a SandboxRequest. That sandbox is gone when this returns.
Async<Result<Exit>> relay_in_new_sandbox(Broker broker, const json::Object& sandbox,
                                         const Invocation& invocation);

}  // namespace berth::cli
