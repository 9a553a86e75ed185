#pragma once

#include <string>

#include "base/files.hpp"
#include "base/text.hpp"
#include "support/results.hpp"

// Golden files stand for what users have stored. A new format gets new files, and these stay.
namespace berth::test {

inline std::string golden_text(const std::string& name) {
  return must(read_file(AT_FDCWD, GOLDEN_FOLDER "/" + name));
}

// From lines of hexadecimal, and comments.
inline std::string golden_bytes(const std::string& name) {
  const std::string text = golden_text(name);
  std::string bytes;
  for (const auto line : split(text, '\n')) {
    if (line.starts_with('#')) continue;
    for (std::size_t index = 0; index < line.size(); index += 2) {
      bytes += static_cast<char>(parse_number<unsigned char>(line.substr(index, 2), 16).value());
    }
  }
  return bytes;
}

}  // namespace berth::test
