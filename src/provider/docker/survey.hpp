#pragma once

#include <cstdint>
#include <string>

#include "provider/docker/engine.hpp"
#include "provider/provider.hpp"

// What the operator has chosen, and what the engine can do of it.
namespace berth::provider::docker {

struct Choices {
  std::string socket_path;
  std::string runtime;  // Empty for the engine's default.
  std::string network;  // Empty for none.
  bool opens_by_bridge = false;
  bool takes_shortcut = true;
};

Choices choices_in(const StringMap& options);

struct Facts {
  std::int64_t cpus = 0;
  bool has_cgroup2 = false;

  // Whether the runtime is runc or crun. Others have a kernel of their own, which runs out of
  // memory as a whole, and lets no process start in a folder that it has no path to.
  bool has_plain_runtime = true;
};

struct Survey {
  Description description;
  Facts facts;
};

Async<Survey> survey(Engine& engine, const Choices& choices);

// Fails unless the network exists and has no way out.
Async<Result<>> check_internal(Engine& engine, const std::string& network);

}  // namespace berth::provider::docker
