#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/head_and_tail.hpp"
#include "broker/sandboxes.hpp"
#include "broker/task.hpp"

namespace berth::broker {

struct CommandRequest {
  std::vector<std::string> argv;
  std::optional<std::string> script;
  StringMap env;
  std::optional<std::string> cwd;
  std::optional<std::string> user;
  std::string input;
  bool open_input = false;
  std::optional<wire::TerminalSize> terminal;
  std::optional<std::int64_t> timeout_ms;
  std::optional<std::string> shell;  // The session that `script` runs in.
  bool resets_shell = false;
  bool joins_streams = false;  // In a session: errors go to the output, in order.
  bool is_login = false;       // These two are as in wire::StartCommand.
  std::string memo;
};

Result<> validate(const CommandRequest& request);

// Sandbox::open, for a command that will be awaited. Those of one shell session take turns.
Async<Result<Access>> open_for(Sandbox& sandbox, const CommandRequest& request);

// Asks the guest to start a valid command; `Task::started` has its answer.
std::unique_ptr<Task> begin_awaited(Sandbox& sandbox, const Access& access,
                                    const CommandRequest& request);

// The same for one that outlasts this broker. Begun again in the same boot, it is only rejoined.
std::unique_ptr<Task> begin_hook(const Sandbox& sandbox, const Access& access,
                                 const CommandRequest& request, wire::TaskId id);

struct Background {
  wire::CommandInfo command;
  std::optional<Woken> woken;
};

// With a key, it starts at most once in the sandbox's life. `has_started` is for when this fails,
// and is nothing if that cannot be known.
Async<Result<Background>> start_background(Context& context, Sandbox& sandbox,
                                           const CommandRequest& request,
                                           const Idempotency& idempotency,
                                           std::optional<bool>& has_started);

struct Collected {
  wire::Outcome outcome;
  HeadAndTail out;
  HeadAndTail err;
};

// Waits for a command that has started, keeping up to `limit` bytes of each stream.
Async<Result<Collected>> collect(Task& task, std::size_t limit);

// Reads a log as text: a character that is still being written is left for next time.
Async<Result<Output>> read_whole_characters(Task& task, std::uint64_t offset, Milliseconds wait);

// Neither starts a machine: a sandbox without one has no commands.
Result<std::unique_ptr<Task>> find_command(Sandbox& sandbox, const std::string& id,
                                           std::uint64_t offset = 0);
Async<Result<std::vector<wire::CommandInfo>>> list_commands(Sandbox& sandbox);

// For acting on a command, which a paused one would not notice: wakes the sandbox if it is paused.
Async<Result<std::unique_ptr<Task>>> reach_command(Sandbox& sandbox, const std::string& id);

}  // namespace berth::broker
