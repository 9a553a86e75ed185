#include <unistd.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "probe/probe.hpp"
#include "wire/codec.hpp"

namespace berth::probe {
namespace {

template <typename Observation>
Result<> print(const Observation& observation) {
  return write_all(STDOUT_FILENO, wire::encode(observation));
}

Result<std::uint64_t> number(const std::string& word) {
  if (const auto value = parse_number<std::uint64_t>(word)) return *value;
  return fail(Errc::invalid_request, "{} is not a number", quote(word));
}

// Prints the port, and listens until its input ends.
Result<> listen() {
  const Listener listener = TRY(listen_on_every_address());
  TRY(print(listener.port));
  TRY(read_all(STDIN_FILENO, kib));
  return {};
}

// NAME... -- PLACE...
Search search(Words words) {
  const auto divider = std::ranges::find(words, "--");
  return probe::search({words.begin(), divider}, {std::min(divider + 1, words.end()), words.end()});
}

Result<> run(std::string_view action, Words words) {
  if (action == "identity") return print(TRY(identity()));
  if (action == "routes") return print(TRY(routes()));
  if (action == "addresses") return print(TRY(own_addresses()));
  if (action == "listen") return listen();
  if (action == "dial") return print(TRY(dial(words)));
  if (action == "write") return print(try_writing(words));
  if (action == "search") return print(search(words));
  if (!words.empty()) {
    const std::string& first = words.front();
    if (action == "memory") return print(TRY(take_memory(TRY(number(first)))));
    if (action == "processes") return print(TRY(take_processes(TRY(number(first)))));
    if (action == "spin") return print(TRY(spin(TRY(number(first)))));
    if (action == "proxy") return print(TRY(ask_proxy(first, words.subspan(1))));
    if (action == "socket") return make_socket_file(first);
    if (action == "get") return print(TRY(read_file(AT_FDCWD, first, kib)));
    if (action == "put") return write_file(AT_FDCWD, first, words.back());
  }
  return fail(Errc::invalid_request, "this program is for `berth check` to run");
}

}  // namespace
}  // namespace berth::probe

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + std::min(argc, 2), argv + argc);
  const auto result = berth::probe::run(argc > 1 ? argv[1] : "", words);
  if (result) return 0;
  berth::ignore(berth::write_all(STDERR_FILENO, result.error().message + "\n"));
  return 1;
}
