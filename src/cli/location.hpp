#pragma once

#include <string>
#include <string_view>

namespace berth::cli {

// One end of a copy.
struct Location {
  std::string sandbox;  // Empty for this machine.
  std::string path;

  [[nodiscard]] bool is_local() const { return sandbox.empty(); }
  [[nodiscard]] bool is_standard_stream() const { return is_local() && path == "-"; }
};

// NAME:PATH if what comes before the first colon could be a sandbox's name, and else a local path.
Location parse_location(std::string_view word);

// The name that a copy of `path` gets inside a folder. Empty for "dir/.", "..", and "/", of which
// only the contents are copied.
std::string name_of_copy(std::string_view path);

}  // namespace berth::cli
