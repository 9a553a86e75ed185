#pragma once

#include <string>
#include <string_view>

#include "provider/docker/engine.hpp"

namespace berth::provider::docker {

// Raise this when `furnish` changes, so that images are furnished again.
inline constexpr int furnishing_version = 1;

struct Furnishing {
  std::string source;    // An image.
  std::string workshop;  // A name for the container in which it is done, which is never started.
  std::string_view guest_program;
  std::string repository;
  std::string tag;
};

// Makes an image that adds to its source all that a sandbox needs: the guest, the sandbox's user,
// and empty folders to mount on.
Async<Result<>> furnish(Engine& engine, const Furnishing& job);

}  // namespace berth::provider::docker
