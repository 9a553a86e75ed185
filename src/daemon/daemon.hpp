#pragma once

#include <optional>
#include <string>

#include "base/error.hpp"

namespace berth::daemon {

struct Arguments {
  std::optional<std::string> config_file;
  std::optional<std::string> listen;
  bool is_private = false;
};

// Serves until SIGTERM or SIGINT. Sandboxes keep running afterwards.
Result<> run(const Arguments& arguments);

}  // namespace berth::daemon
