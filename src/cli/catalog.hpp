#pragma once

#include <span>

#include "cli/command.hpp"

// Every command, and what is made from that list.
namespace berth::cli {

struct Entry {
  std::string_view name;  // One word, or a group and a word.
  std::string_view summary;
  std::unique_ptr<Command> (*make)();
};

std::span<const Entry> catalog();

inline constexpr std::string_view introduction = R"(
Examples:
  berth run -- python3 -c 'print(6 * 7)'
  berth create dev && berth cp . dev:src && berth exec dev -- make -C src

berth uses the broker at SANDBOX_BROKER_URL, with SANDBOX_BROKER_TOKEN. With neither
set, it starts a private broker, which keeps its data in BERTH_HOME. With
`berth --owner MEMBER COMMAND` the operator acts on a member's things.
)";

// berth(1), in roff.
std::string manual_page();

// Prints what the last of these words could become, one on a line. The words follow "berth".
Async<> print_completions(std::vector<std::string> words);

}  // namespace berth::cli
