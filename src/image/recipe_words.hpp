#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/units.hpp"
#include "profile/spec.hpp"

// The words of a Dockerfile's instructions: how they are split, quoted and expanded.
namespace berth::image {

// Removes the first word and the blanks after it.
std::string_view take_word(std::string_view& text);

// The same for ENV and ARG, where a blank can be quoted or escaped. The quotes stay.
std::string_view take_quoted_word(std::string_view& text);

// Nothing unless the text is a JSON list of strings.
std::optional<std::vector<std::string>> json_words(std::string_view text);

// A few lines that each double a variable would otherwise take all of the broker's memory.
class ExpansionBudget {
 public:
  Result<> spend(std::size_t bytes);

 private:
  static constexpr std::size_t limit = 32 * mib;
  std::size_t spent_ = 0;
};

struct Variables {
  StringMap env;
  StringMap args;  // An ENV of the same name hides one.
};

// Removes quotes and escapes, and replaces $V, ${V}, ${V:-word} and ${V:+word}.
Result<std::string> expand_word(std::string_view word, const Variables& variables,
                                ExpansionBudget& budget);

}  // namespace berth::image
