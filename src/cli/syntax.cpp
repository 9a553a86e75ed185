#include "cli/syntax.hpp"

namespace berth::cli {
namespace {

std::string usage_of(const Syntax::Operand& operand) {
  switch (operand.count) {
    case Count::one: return operand.name;
    case Count::at_most_one: return format("[{}]", operand.name);
    case Count::at_least_one: return format("{}...", operand.name);
    case Count::any: return format("[{}...]", operand.name);
  }
  return operand.name;
}

std::string help_line(const Syntax::Option& option) {
  const auto comma = option.names.find(',');
  const std::string names = comma == std::string::npos ? "    " + option.names
                                                       : option.names.substr(0, comma) + ", " +
                                                             option.names.substr(comma + 1);
  return format("  {:<24} {}\n", names + " " + option.value_name, option.help);
}

}  // namespace

Take into(std::string& value) {
  return [&value](const std::string& word) -> Result<> {
    if (word.empty()) return fail(Errc::invalid_request, "it cannot be empty");
    value = word;
    return {};
  };
}

Take into(std::vector<std::string>& values) {
  return [&values](const std::string& word) { return into(values.emplace_back())(word); };
}

void Syntax::flag(std::string_view names, bool& given, std::string_view help) {
  const auto set = [&given](const std::string& /*word*/) -> Result<> {
    given = true;
    return {};
  };
  option(names, "", set, help);
}

void Syntax::option(std::string_view names, std::string_view value_name, Take take,
                    std::string_view help) {
  options.push_back(
      {std::string(names), std::string(value_name), std::string(help), std::move(take)});
}

void Syntax::operand(std::string_view name, Take take, Count count) {
  operands.push_back({std::string(name), count, std::move(take)});
}

std::string help_text(std::string_view name, std::string_view summary, const Syntax& syntax) {
  std::string text = format("{}.\n\nUsage: berth {}", summary, name);
  if (!syntax.options.empty()) text += " [OPTIONS]";
  for (const auto& operand : syntax.operands) text += " " + usage_of(operand);
  if (syntax.command_line != nullptr) text += " -- COMMAND...";
  text += syntax.options.empty() ? "\n" : "\n\nOptions:\n";
  for (const auto& option : syntax.options) text += help_line(option);
  return text + std::string(syntax.details);
}

}  // namespace berth::cli
