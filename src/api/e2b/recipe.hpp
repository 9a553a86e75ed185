#pragma once

#include <string>
#include <vector>

#include "profile/spec.hpp"

// A template's steps as a Dockerfile and its context, which any of berth's builders takes.
namespace berth::api::e2b {

struct Step {
  std::string type;
  std::vector<std::string> args;
  std::string tar_path;  // For COPY. It may be gzipped.
};

struct Recipe {
  std::string image;
  std::string image_id;  // If it is known. A new one must not be taken for the old.
  std::string user = "user";
  std::string folder;  // Empty for each user's home.
  std::vector<Step> steps;
  std::string start_command;
  std::string ready_command;
};

// Each step prints this and its number, from 1.
inline constexpr std::string_view step_mark = "berth: step ";

Environment environment_of(const Recipe& recipe);

// Writes the context as a tar, and returns its fingerprint. Blocks.
Result<std::string> write_context(const Recipe& recipe, const std::string& tar_path);

}  // namespace berth::api::e2b
