#include <algorithm>
#include <map>
#include <set>

#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/catalog.hpp"
#include "cli/private_broker.hpp"

// Each shell's script asks `berth --complete`, and falls back on file names.
namespace berth::cli {
namespace {

using Words = std::span<const std::string>;

const std::map<std::string, std::string_view>& scripts() {
  static const std::map<std::string, std::string_view> all{{"bash", R"sh(_berth() {
  mapfile -t COMPREPLY < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _berth berth
)sh"},
                                                           {"zsh", R"sh(#compdef berth
_berth() {
  local -a found=(${(f)"$(${words[1]} --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _berth ]]; then _berth "$@"; else compdef _berth berth; fi
)sh"},
                                                           {"fish", R"sh(function __berth_complete
    set -l last (commandline -ct)
    berth --complete (commandline -opc)[2..] "$last" 2>/dev/null
end
complete -c berth -a '(__berth_complete)'
)sh"}};
  return all;
}

// The listing that has the names which an operand takes, if one does.
std::string_view listing_for(const Entry& entry, const Syntax::Operand& operand) {
  const std::string_view group = split(entry.name, ' ').front();
  if (operand.name == "AGENT") return "/v1/agents";
  if (group == "workspace" && operand.name.starts_with('W')) return "/v1/workspaces";
  if (operand.name != "NAME" || entry.name == "create") return "";
  if (entry.name == "image rm") return "/v1/images";
  if (group == "secret") return "/v1/secrets";
  if (group == "token") return "/v1/tokens";
  return group == entry.name ? "/v1/sandboxes" : "";
}

// It starts no broker.
Async<Result<std::set<std::string>>> names_in(std::string_view listing) {
  std::set<std::string> names;
  const auto endpoint = CO_TRY(endpoint_if_running());
  if (!endpoint) co_return names;
  Broker broker(*endpoint);
  for (const json::Value& item : CO_TRY(co_await broker.list(listing)))
    names.insert(text_at(object_of(item), "name"));
  co_return names;
}

Async<std::set<std::string>> arguments_for(const Entry& entry, Words given, bool wants_option) {
  const auto command = entry.make();
  Syntax syntax;
  command->describe(syntax);
  std::set<std::string> options{"--help"};
  std::set<std::string> take_values;
  for (const Syntax::Option& option : syntax.options) {
    for (const std::string_view name : split(option.names, ',')) {
      if (name.starts_with("--")) options.emplace(name);
      if (!option.value_name.empty()) take_values.emplace(name);
    }
  }
  std::size_t operands = 0;
  bool is_value = false;
  for (const std::string& word : given) {
    if (word == "--") co_return std::set<std::string>{};
    if (!is_value && !word.starts_with('-')) ++operands;
    is_value = !is_value && take_values.contains(word);
  }
  if (wants_option && !is_value) co_return options;
  if (is_value || syntax.operands.empty()) co_return std::set<std::string>{};

  const Syntax::Operand& operand = syntax.operands[std::min(operands, syntax.operands.size() - 1)];
  const bool repeats = operand.count == Count::at_least_one || operand.count == Count::any;
  const std::string_view listing = listing_for(entry, operand);
  if (listing.empty() || (operands >= syntax.operands.size() && !repeats))
    co_return std::set<std::string>{};
  co_return (co_await names_in(listing)).value_or(std::set<std::string>{});
}

Async<std::set<std::string>> candidates(Words given, bool wants_option) {
  if (given.size() >= 2 && given[0] == "--owner") {
    Broker::act_for(given[1]);
    given = given.subspan(2);
  }
  std::set<std::string> found;
  for (const Entry& entry : catalog()) {
    const auto name = split(entry.name, ' ');
    const std::size_t shared = std::min(name.size(), given.size());
    if (!std::ranges::equal(given.first(shared), std::span(name).first(shared))) continue;
    if (shared == name.size())
      co_return co_await arguments_for(entry, given.subspan(shared), wants_option);
    found.emplace(name[shared]);
  }
  if (given.empty() && wants_option) found = {"--help", "--owner", "--version"};
  co_return found;
}

class Completion final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("bash|zsh|fish", into(shell_));
    syntax.details = R"(
It completes commands, options, and the names of sandboxes, workspaces and so on. The
package installs all three.

Example:
  source <(berth completion bash)
)";
  }

  [[nodiscard]] Result<> validate() const override {
    if (scripts().contains(shell_)) return {};
    return fail(Errc::invalid_request, "the shell is bash, zsh or fish, not {}", quote(shell_));
  }

  Async<Result<Exit>> run() override {
    CO_TRY(print(scripts().at(shell_)));
    co_return success;
  }

  std::string shell_;
};

}  // namespace

Async<> print_completions(std::vector<std::string> words) {
  if (words.empty()) words.emplace_back();
  const std::string& start = words.back();
  std::string lines;
  for (const std::string& word :
       co_await candidates(Words(words).first(words.size() - 1), start.starts_with('-'))) {
    if (word.starts_with(start)) lines += printable(word) + "\n";
  }
  ignore(print(lines));
}

std::unique_ptr<Command> make_completion() {
  return std::make_unique<Completion>();
}

}  // namespace berth::cli
