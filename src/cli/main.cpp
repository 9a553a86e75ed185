#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/install.hpp"
#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/catalog.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

using Words = std::span<const std::string>;

// `group` is "image " or the like, or empty for all commands.
std::string overview(std::string_view group) {
  std::string text = format("Usage: berth {}COMMAND [ARGUMENTS]\n\nCommands:\n", group);
  for (const auto& [name, summary, make] : catalog()) {
    if (name.starts_with(group))
      text += format("  {:<19} {}\n", name.substr(group.size()), summary);
  }
  if (group.empty()) text += introduction;
  return text + format("\nSee `berth {}COMMAND --help` for more.\n", group);
}

Exit misused(std::string_view problem, std::string_view topic) {
  warn(problem);
  print_to_stderr(format("See `berth {}--help`.\n", topic));
  return usage_error;
}

Exit settle(const Result<Exit>& ending) {
  if (!ending) warn(ending.error().message);
  return ending.value_or(own_failure);
}

Exit show(std::string_view text) {
  const auto printed = print(text);
  return printed ? success : settle(Failure(printed.error()));
}

Async<> run_to_end(Command& command, Exit& ending) {
  ending = settle(co_await command.run());
}

Exit invoke(const Entry& entry, Words words) {
  const auto command = entry.make();
  Syntax syntax;
  command->describe(syntax);
  const auto parsed = parse(syntax, words);
  if (parsed == Parsed::help_wanted) return show(help_text(entry.name, entry.summary, syntax));
  const auto valid = parsed ? command->validate() : Failure(parsed.error());
  if (!valid) return misused(valid.error().message, format("{} ", entry.name));

  Exit ending = own_failure;
  async::run(run_to_end(*command, ending));
  return ending;
}

Exit dispatch(const std::string& group, Words words) {
  if (words.empty()) {
    print_to_stderr(overview(group));
    return usage_error;
  }
  const std::string& word = words.front();
  if (word == "--help" || word == "-h") return show(overview(group));

  std::vector<std::string_view> known;
  for (const Entry& entry : catalog()) {
    if (!entry.name.starts_with(group)) continue;
    known.push_back(split(entry.name.substr(group.size()), ' ').front());
    if (known.back() != word) continue;
    if (entry.name == group + word) return invoke(entry, words.subspan(1));
    return dispatch(group + word + " ", words.subspan(1));
  }
  return misused(format("unknown command {}{}", quote(group + word), suggestion(word, known)),
                 group);
}

Exit start(std::vector<std::string> words) {
  if (!words.empty() && words.front() == "--version") return show(format("berth {}\n", version()));
  if (!words.empty() && words.front() == "--manual") return show(manual_page());
  if (!words.empty() && words.front() == "--complete") {
    async::run(print_completions({words.begin() + 1, words.end()}));
    return success;
  }
  if (constexpr std::string_view flag = "--owner";
      !words.empty() && split(words.front(), '=').front() == flag) {
    const bool is_joined = words.front() != flag;
    if (words.size() < 2) return misused("write `berth --owner MEMBER COMMAND`", "");
    Broker::act_for(is_joined ? words[0].substr(flag.size() + 1) : words[1]);
    words.erase(words.begin(), words.begin() + (is_joined ? 1 : 2));
  }
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  return dispatch("", words);
}

// Otherwise the broker's socket could get one of these numbers, and with it a command's output.
void fill_closed_standard_fds() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) ignore(::open("/dev/null", O_RDWR));
  }
}

}  // namespace
}  // namespace berth::cli

int main(int argc, char** argv) {
  using namespace berth::cli;
  fill_closed_standard_fds();
  std::signal(SIGPIPE, SIG_IGN);  // A lost broker gets a message. Only lost output ends quietly.
  const Exit ending = start({argv + std::min(argc, 1), argv + argc});
  if (ending.signal != 0) die_of(ending.signal);
  return ending.code;
}
