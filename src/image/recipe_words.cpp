#include "image/recipe_words.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "json/json.hpp"

namespace berth::image {
namespace {

constexpr int max_nesting = 16;

bool is_digit(unsigned char byte) {
  return std::isdigit(byte) != 0;
}

bool is_in_name(unsigned char byte) {
  return std::isalnum(byte) != 0 || byte == '_';
}

std::string_view take_prefix(std::string_view& text, std::size_t length) {
  const std::string_view word = text.substr(0, length);
  text = trim(text.substr(word.size()));
  return word;
}

class Expander {
 public:
  Expander(std::string_view word, const Variables& variables, ExpansionBudget& budget)
      : rest_(word), variables_(variables), budget_(budget) {}

  // To the end, or within ${...} to the closing brace.
  Result<std::string> unquoted(int depth) {
    std::string text;
    while (!rest_.empty()) {
      if (depth > 0 && skip("}")) return text;
      if (skip("'")) {
        text += TRY(single_quoted());
      } else if (skip("\"")) {
        text += TRY(double_quoted(depth));
      } else if (skip("$")) {
        text += TRY(variable(depth));
      } else {
        skip("\\");
        text += take(1);
      }
    }
    if (depth > 0) return unclosed("${");
    return text;
  }

 private:
  static Failure unclosed(std::string_view opening) {
    return fail(Errc::invalid_request, "a {} is not closed", opening);
  }

  static Failure unknown_form() {
    return fail(Errc::unsupported,
                "only $V, ${{V}}, ${{V:-word}} and ${{V:+word}} are expanded on this provider; "
                "write \\$ for a dollar sign, or work the value out in a RUN");
  }

  std::string_view take(std::size_t length) {
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  bool skip(std::string_view start) {
    return rest_.starts_with(start) && !take(start.size()).empty();
  }

  [[nodiscard]] bool next_is_among(std::string_view letters) const {
    return !rest_.empty() && letters.contains(rest_.front());
  }

  Result<std::string_view> single_quoted() {
    const std::string_view text = take(rest_.find('\''));
    if (!skip("'")) return unclosed("'");
    return text;
  }

  Result<std::string> double_quoted(int depth) {
    std::string text;
    while (!skip("\"")) {
      if (rest_.empty()) return unclosed("\"");
      if (skip("$")) {
        text += TRY(variable(depth));
        continue;
      }
      if (skip("\\") && !next_is_among("\"$\\")) {
        text += '\\';
      } else {
        text += take(1);
      }
    }
    return text;
  }

  std::string take_name() {
    const auto belongs = !rest_.empty() && is_digit(rest_.front()) ? is_digit : is_in_name;
    return std::string(take(std::ranges::find_if_not(rest_, belongs) - rest_.begin()));
  }

  Result<std::string> value_of(const std::string& name) {
    for (const StringMap* values : {&variables_.env, &variables_.args}) {
      const auto found = values->find(name);
      if (found == values->end()) continue;
      TRY(budget_.spend(found->second.size()));
      return found->second;
    }
    return "";
  }

  // What follows a dollar sign.
  Result<std::string> variable(int depth) {
    const bool is_braced = skip("{");
    const std::string name = take_name();
    if (name.empty()) {
      // Docker takes these for a shell's special parameters.
      if (is_braced || next_is_among("@*#?-$!")) return unknown_form();
      return "$";
    }
    std::string value = TRY(value_of(name));
    if (!is_braced || skip("}")) return value;
    if (rest_.empty()) return unclosed("${");
    if (depth == max_nesting)
      return fail(Errc::invalid_request, "variables may nest {} deep at most", max_nesting);
    const bool is_default = skip(":-");
    if (!is_default && !skip(":+")) return unknown_form();
    std::string word = TRY(unquoted(depth + 1));
    return is_default == value.empty() ? word : value;
  }

  std::string_view rest_;
  const Variables& variables_;
  ExpansionBudget& budget_;
};

}  // namespace

std::string_view take_word(std::string_view& text) {
  return take_prefix(text, text.find_first_of(" \t"));
}

std::string_view take_quoted_word(std::string_view& text) {
  std::size_t length = 0;
  for (char open_quote = 0; length < text.size(); ++length) {
    const char letter = text[length];
    if (letter == '\\' && open_quote != '\'') {
      ++length;
    } else if (open_quote != 0) {
      if (letter == open_quote) open_quote = 0;
    } else if (letter == '"' || letter == '\'') {
      open_quote = letter;
    } else if (letter == ' ' || letter == '\t') {
      break;
    }
  }
  return take_prefix(text, length);
}

std::optional<std::vector<std::string>> json_words(std::string_view text) {
  const json::Value list = json::parse(text).value_or(nullptr);
  if (!list.is_array()) return std::nullopt;
  std::vector<std::string> words;
  for (const json::Value& word : list.get_array()) {
    if (!word.is_string()) return std::nullopt;
    words.emplace_back(word.get_string());
  }
  return words;
}

Result<> ExpansionBudget::spend(std::size_t bytes) {
  spent_ += bytes;
  if (spent_ <= limit) return {};
  return fail(Errc::too_large, "the steps and their variables may come to {} MiB at most",
              limit / mib);
}

Result<std::string> expand_word(std::string_view word, const Variables& variables,
                                ExpansionBudget& budget) {
  return Expander(word, variables, budget).unquoted(0);
}

}  // namespace berth::image
