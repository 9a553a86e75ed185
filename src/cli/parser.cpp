#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/text.hpp"
#include "cli/syntax.hpp"

namespace berth::cli {
namespace {

struct Binding {
  const CLI::Option* parameter;
  const Take* take;
};

CLI::Option* declare(CLI::App& parser, const Syntax::Option& option) {
  if (option.value_name.empty()) return parser.add_flag(option.names)->disable_flag_override();
  return parser.add_option(option.names)->type_name(option.value_name)->take_all();
}

CLI::Option* declare(CLI::App& parser, const Syntax::Operand& operand) {
  CLI::Option* parameter = parser.add_option(operand.name);
  if (operand.count == Count::at_least_one || operand.count == Count::any) {
    parameter->expected(1, -1)->allow_extra_args();
  }
  return parameter;
}

Result<> deliver(const Binding& binding) {
  for (const std::string& word : binding.parameter->results()) {
    if (const auto taken = (*binding.take)(word); !taken) {
      return fail(Errc::invalid_request, "bad {} {}: {}", binding.parameter->get_name(),
                  quote(word), taken.error().message);
    }
  }
  return {};
}

Failure unknown_option(const Syntax& syntax, std::string_view word) {
  std::vector<std::string_view> known;
  known.reserve(syntax.options.size());
  for (const auto& option : syntax.options) known.push_back(split(option.names, ',').back());
  const std::string_view name = split(word, '=').front();
  if (name == "--owner")
    return fail(Errc::invalid_request, "--owner goes before the command: berth --owner MEMBER ...");
  return fail(Errc::invalid_request, "unknown option {}{}", quote(name), suggestion(name, known));
}

// `rest` is what the parser did not recognise: unknown options, "--", and spare words.
Result<> take_rest(const Syntax& syntax, std::vector<std::string> rest) {
  if (!rest.empty() && rest.front() == "--") {
    rest.erase(rest.begin());
  } else if (!rest.empty() && rest.front().starts_with('-')) {
    return unknown_option(syntax, rest.front());
  }
  if (syntax.command_line != nullptr) {
    *syntax.command_line = std::move(rest);
  } else if (!rest.empty()) {
    return fail(Errc::invalid_request, "unexpected argument {}", quote(rest.front()));
  }
  return {};
}

Result<> require_operands(const Syntax& syntax, const CLI::App& parser) {
  for (const auto& [name, count, take] : syntax.operands) {
    const bool required = count == Count::one || count == Count::at_least_one;
    if (required && parser.count(name) == 0) {
      return fail(Errc::invalid_request, "{} is missing", name);
    }
  }
  if (syntax.command_line != nullptr && syntax.command_line->empty()) {
    return fail(Errc::invalid_request, "COMMAND is missing");
  }
  return {};
}

}  // namespace

Result<Parsed> parse(const Syntax& syntax, std::span<const std::string> words) {
  CLI::App parser;
  parser.allow_extras()->prefix_command(syntax.command_line != nullptr);
  std::vector<Binding> bindings;
  bindings.reserve(syntax.options.size() + syntax.operands.size());
  for (const auto& each : syntax.options) bindings.push_back({declare(parser, each), &each.take});
  for (const auto& each : syntax.operands) bindings.push_back({declare(parser, each), &each.take});

  try {
    parser.parse(std::vector(words.rbegin(), words.rend()));  // CLI11 takes them from the back.
  } catch (const CLI::CallForHelp&) {
    return Parsed::help_wanted;
  } catch (const CLI::ParseError& error) {
    return fail(Errc::invalid_request, "{}", error.what());
  }
  TRY(take_rest(syntax, parser.remaining()));
  TRY(require_operands(syntax, parser));
  for (const Binding& binding : bindings) TRY(deliver(binding));
  return Parsed::arguments;
}

}  // namespace berth::cli
