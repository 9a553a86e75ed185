#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace berth::cli {

// Receives each value given for a parameter, in order. An error says what a good value is.
using Take = std::function<Result<>(const std::string&)>;

Take into(std::string& value);
Take into(std::vector<std::string>& values);

enum class Count : std::uint8_t { one, at_most_one, at_least_one, any };

// What a command accepts. Plain data, so that only parser.cpp has to compile the parser.
struct Syntax {
  struct Option {
    std::string names;       // "-e,--env"
    std::string value_name;  // Empty for a flag.
    std::string help;
    Take take;
  };
  struct Operand {
    std::string name;
    Count count = Count::one;
    Take take;
  };

  void flag(std::string_view names, bool& given, std::string_view help);
  void option(std::string_view names, std::string_view value_name, Take take,
              std::string_view help);
  void operand(std::string_view name, Take take, Count count = Count::one);

  std::vector<Option> options;
  std::vector<Operand> operands;

  // If set, receives the first word after the operands and all that follow it, unparsed.
  std::vector<std::string>* command_line = nullptr;

  std::string_view details;  // Ends the help, with examples.
};

enum class Parsed : std::uint8_t { arguments, help_wanted };

Result<Parsed> parse(const Syntax& syntax, std::span<const std::string> words);

// `name` is what follows "berth".
std::string help_text(std::string_view name, std::string_view summary, const Syntax& syntax);

}  // namespace berth::cli
