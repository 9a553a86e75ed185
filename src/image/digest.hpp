#pragma once

#include <string>
#include <string_view>

#include "tree/digest.hpp"

namespace berth::image {

// Whether the text is "sha256:" and 64 lowercase hexadecimal digits.
bool is_digest(std::string_view text);

class Digester {
 public:
  void add(std::string_view bytes) { sha256_.add(bytes); }

  // "sha256:...". Call once.
  std::string finish();

 private:
  tree::Digester sha256_;
};

}  // namespace berth::image
