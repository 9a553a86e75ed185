#pragma once

#include <span>
#include <string>
#include <vector>

#include "image/dockerfile.hpp"

namespace berth::image {

// A Dockerfile as commands to run, in order, in a sandbox that was started from its FROM image.
struct Recipe {
  struct Step {
    std::string text;  // The instruction, for the log.
    std::vector<std::string> argv;
    StringMap env;
    std::string cwd;
    std::string user;  // Never empty: "root" by default.
  };
  std::vector<Step> steps;
  Config config;  // Of the finished image: the base's, with the Dockerfile's applied. No ARGs.
};

// `bases` go with the Dockerfile's `images`, and an empty `target` means the last stage. `context`
// is the folder in the sandbox where root has unpacked the build's context. What one sandbox
// cannot do is refused as `unsupported`.
Result<Recipe> recipe_for(const Dockerfile& dockerfile, std::span<const Dockerfile::Base> bases,
                          const std::string& target, const std::string& context);

}  // namespace berth::image
