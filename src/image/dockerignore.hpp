#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace berth::image {

// The rules of a .dockerignore. Unlike git's, each is anchored at the top, and an exception can
// reach into a folder that is left out.
class Dockerignore {
 public:
  static constexpr std::size_t max_rules = 2000;

  static Result<Dockerignore> parse(std::string_view text);

  // An exception for just this path, after all the others.
  void keep(std::string_view path);

  [[nodiscard]] bool excludes(std::string_view path) const;
  // Whether an exception could match something in the folder.
  [[nodiscard]] bool reaches_into(std::string_view folder) const;

 private:
  struct Rule {
    std::vector<std::string> names;
    bool is_exception = false;
  };

  std::vector<Rule> rules_;
};

}  // namespace berth::image
