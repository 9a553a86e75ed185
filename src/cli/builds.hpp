#pragma once

#include "cli/broker.hpp"
#include "compiler/compile.hpp"

// What the commands that build have in common. A build is as the API describes it.
namespace berth::cli {

enum class Following : std::uint8_t { so_far, to_the_end };

// Writes its log to the descriptor, and returns the build as it then is.
Async<Result<json::Object>> copy_log(Broker& broker, const std::string& id, int output,
                                     Following following);

// Shows the log of one that is under way until it ends. Fails with `build_failed` unless it is then
// ready.
Async<Result<json::Object>> await_build(Broker& broker, json::Object build);

struct Built {
  json::Object build;
  bool is_reused = false;
};
// Has the environment built, if it is not already. `request` has any fields but the profile.
Async<Result<Built>> build_environment(Broker& broker, const compiler::Compiled& compiled,
                                       json::Object request);

Async<Result<json::Object>> pull_image(Broker& broker, const json::Object& request);

// Completes a SandboxRequest that names an agent: with the profile, if that is a file, and with the
// variables that the profile forwards.
Async<Result<>> add_profile(Broker& broker, json::Object& sandbox);

}  // namespace berth::cli
