#pragma once

#include "broker/commands.hpp"

// The commands that put repositories into a sandbox and run their hooks. They need sh and git in
// the image, and each may be repeated.
namespace berth::broker {

struct Step {
  std::string phase;
  std::string repository;  // Its path, if it is for one.
  CommandRequest command;
  bool is_optional = false;  // A failure is only noted.
};

enum class Phase : std::uint8_t {
  clone,    // Or fetch, if it is there.
  fetch,    // Changes nothing but git's record of the remote.
  refresh,  // Moves an untouched prebuild to the newest commit, and then exits with `has_moved`.
  setup,
  start,
  locate,  // Prints the commit that the ref is at.
};

inline constexpr int has_moved = 10;

Step step_for(Phase phase, const GitRepository& repository, const SandboxSpec& spec);

// A prebuild's files are unpacked here in the workspace, and then moved up by this step.
inline constexpr std::string_view seed_folder = ".berth-seed";
Step seeding_step(const SandboxSpec& spec);

using TakeOutput = std::function<Async<Result<>>(wire::Stream, std::string_view)>;
Async<Result<wire::Outcome>> follow(Task& task, const TakeOutput& take);

// As in "exited with 3", with any host that it was denied. Empty if it succeeded.
std::string describe_failure(const wire::Outcome& outcome, const Sandbox& sandbox,
                             std::int64_t began_ms);

}  // namespace berth::broker
