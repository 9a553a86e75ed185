#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace berth::guest {

// A Perl-compatible regular expression, for text that need not be valid UTF-8.
class Pattern {
 public:
  static Result<Pattern> compile(std::string_view expression, bool ignores_case);

  // For a whole path: * ? [a-z] {a,b} and **. One with no slash is for a name at any depth.
  static Result<Pattern> from_glob(std::string_view glob);

  // Where the first match begins. Fails if the expression backtracks without end.
  Result<std::optional<std::size_t>> find(std::string_view text);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace berth::guest
