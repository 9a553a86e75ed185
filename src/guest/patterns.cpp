#include "guest/patterns.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cctype>

#include "base/text.hpp"

namespace berth::guest {
namespace {

std::string explain(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  ::pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

PCRE2_SPTR start_of(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.begin());
}

std::string literal(char letter) {
  return std::ispunct(static_cast<unsigned char>(letter)) != 0 ? format("\\{}", letter)
                                                               : std::string(1, letter);
}

}  // namespace

struct Pattern::State {
  std::unique_ptr<pcre2_code, decltype(&::pcre2_code_free)> code{nullptr, ::pcre2_code_free};
  std::unique_ptr<pcre2_match_data, decltype(&::pcre2_match_data_free)> match{
      ::pcre2_match_data_create(1, nullptr), ::pcre2_match_data_free};
};

Result<Pattern> Pattern::compile(std::string_view expression, bool ignores_case) {
  Pattern pattern;
  pattern.state_ = std::make_shared<State>();
  const std::uint32_t options =
      PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | (ignores_case ? PCRE2_CASELESS : 0);
  int error = 0;
  PCRE2_SIZE offset = 0;
  pattern.state_->code.reset(
      ::pcre2_compile(start_of(expression), expression.size(), options, &error, &offset, nullptr));
  if (!pattern.state_->code) {
    return fail(Errc::invalid_request,
                "{} is not a regular expression: {}, at byte {}; put a backslash before a "
                "character that is meant literally",
                quote(expression), explain(error), offset);
  }
  ::pcre2_jit_compile(pattern.state_->code.get(), PCRE2_JIT_COMPLETE);  // It works without, too.
  return pattern;
}

Result<Pattern> Pattern::from_glob(std::string_view glob) {
  std::string expression = glob.contains('/') ? "(?s)^" : "(?s)(?:^|/)";
  int open_braces = 0;
  for (auto rest = glob.substr(glob.starts_with("./") ? 2 : 0); !rest.empty();) {
    const auto take = [&](std::string_view start) {
      const bool is_there = rest.starts_with(start);
      if (is_there) rest.remove_prefix(start.size());
      return is_there;
    };
    if (take("**/")) {
      expression += "(?:.*/)?";
    } else if (take("**")) {
      expression += ".*";
    } else if (take("*")) {
      expression += "[^/]*";
    } else if (take("?")) {
      expression += "[^/]";
    } else if (take("{")) {
      expression += "(?:";
      ++open_braces;
    } else if (open_braces > 0 && take(",")) {
      expression += '|';
    } else if (open_braces > 0 && take("}")) {
      expression += ')';
      --open_braces;
    } else if (rest.find(']', 2) != std::string_view::npos && take("[")) {
      const bool is_negated = take("!") || take("^");
      const std::string_view members = rest.substr(0, rest.find(']', 1));
      std::string inner;
      for (const char member : members) inner += member == '-' ? "-" : literal(member);
      // Web frameworks have folders such as [id].
      expression += is_negated ? format("[^/{}]", inner) : format(R"((?:[{0}]|\[{0}\]))", inner);
      rest.remove_prefix(std::min(rest.size(), members.size() + 1));
    } else {
      if (rest.size() > 1) take("\\");
      expression += literal(rest.front());
      rest.remove_prefix(1);
    }
  }
  if (auto pattern = compile(expression + "\\z", false)) return pattern;
  return fail(Errc::invalid_request, "{} is not a glob; check its braces and brackets",
              quote(glob));
}

Result<std::optional<std::size_t>> Pattern::find(std::string_view text) {
  const auto match = [&](std::uint32_t options) {
    return ::pcre2_match(state_->code.get(), start_of(text), text.size(), 0, options,
                         state_->match.get(), nullptr);
  };
  int outcome = match(0);
  if (outcome == PCRE2_ERROR_JIT_STACKLIMIT) outcome = match(PCRE2_NO_JIT);
  if (outcome == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (outcome >= 0) return *::pcre2_get_ovector_pointer(state_->match.get());
  return fail(Errc::invalid_request, "the pattern takes too much work ({}); simplify it",
              explain(outcome));
}

}  // namespace berth::guest
