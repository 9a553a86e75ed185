#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"

namespace berth::image {

// What an image says about the commands that run in it.
struct Config {
  std::vector<std::string> env;  // "NAME=value"
  std::string working_directory;
  std::string user;
};

struct Source {
  Config config;
  std::vector<std::string> layers;  // Paths of uncompressed tar files, lowest first.
};

inline constexpr std::size_t max_layers = 128;

// Reads the tar file at `archive_path`, compressed or not: a root file system, an OCI layout, or
// the output of `docker save`. Checks every digest that the archive states. The layers may lie in
// the empty folder `scratch`, which the caller removes. Blocks.
Result<Source> read_source(const std::string& archive_path, const std::string& scratch);

}  // namespace berth::image
