#include "broker/commands.hpp"

#include <algorithm>

#include "base/defer.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "broker/shells.hpp"

namespace berth::broker {
namespace {

constexpr std::size_t max_arguments = 500'000;

wire::TaskId id_for(const Idempotency& idempotency) {
  return idempotency.key.substr(0, 24);
}

// The image's settings, then the sandbox's, then the command's.
wire::StartCommand message_for(const Sandbox& sandbox, const CommandRequest& request,
                               bool is_awaited = false) {
  const SandboxSpec& spec = sandbox.spec();
  wire::StartCommand command{
      .id = random_hex(6),
      .argv = request.argv,
      .script = request.script,
      .env = sandbox.image() != nullptr ? sandbox.image()->env : std::vector<std::string>{},
      .cwd = request.cwd ? sandbox.resolve(*request.cwd) : spec.working_directory,
      .make_cwd = !request.cwd,
      .user = request.user.value_or(spec.user),
      .open_input = request.open_input || !request.input.empty(),
      .terminal = request.terminal,
      .timeout_ms = static_cast<std::uint64_t>(request.timeout_ms.value_or(0)),
      .awaited = is_awaited,
      .is_login = request.is_login,
      .memo = request.memo};
  const auto add = [&](const StringMap& variables) {
    for (const auto& [name, value] : variables) command.env.push_back(format("{}={}", name, value));
  };
  const StringMap of_sandbox = sandbox.variables();
  if (request.is_login) {
    command.cwd = request.cwd.value_or("");
    command.make_cwd = false;
  }
  if (!request.shell) {
    add(of_sandbox);
    add(request.env);
    return command;
  }
  add(unattended_variables());
  add(of_sandbox);
  put_in_session(command, request, of_sandbox);
  command.cwd = spec.working_directory;
  command.make_cwd = true;
  return command;
}

Async<Result<Background>> start_anew(Sandbox& sandbox, const CommandRequest& request,
                                     const Idempotency& idempotency,
                                     std::optional<bool>& has_started) {
  const Access access = CO_TRY(co_await sandbox.open());
  wire::StartCommand command = message_for(sandbox, request);
  if (!idempotency.key.empty()) command.id = id_for(idempotency);
  command.fingerprint = idempotency.fingerprint;
  Task task(access.guest, command);
  const auto started = co_await task.started();
  has_started = task.has_started();
  CO_TRY(started);
  task.send_first_input(request.input, !request.open_input);
  co_return Background{CO_TRY(co_await task.inspect()), access.woken};
}

Async<Result<Background>> find_again(Sandbox& sandbox, const std::string& id,
                                     const CommandRequest& request,
                                     std::optional<bool>& has_started) {
  has_started.reset();
  const auto task = find_command(sandbox, id);
  const auto command = task ? co_await (*task)->inspect() : Failure(task.error());
  if (command) {
    (*task)->send_first_input(request.input, !request.open_input);
    co_return Background{*command};
  }
  const Errc code = command.error().code;
  if (code != Errc::process_not_found && code != Errc::machine_lost)
    co_return Failure(command.error());
  co_return fail(
      Errc::conflict,
      "a command with this Idempotency-Key was sent before, and its result is no longer kept, "
      "as after a stop. It is not run again; to do that, use a new key");
}

// As a person would type it, or at least its start.
std::string line_of(const CommandRequest& request) {
  constexpr std::size_t enough = RecentCommands::max_command_bytes;
  if (request.script) return request.script->substr(0, enough);
  std::string line;
  for (const std::string_view word : request.argv) {
    if (line.size() >= enough) break;
    const std::string_view start = word.substr(0, enough);
    const bool is_plain = !start.empty() && std::ranges::all_of(start, [](unsigned char letter) {
      return std::isalnum(letter) != 0 ||
             std::string_view("%+,-./:=@_").contains(static_cast<char>(letter));
    });
    line += (line.empty() ? "" : " ") + (is_plain ? std::string(start) : shell_word(start));
  }
  return line;
}

Failure cannot_answer() {
  return fail(Errc::conflict, "the sandbox is paused, and cannot answer; `berth start` wakes it");
}

// The guest bounds the commands that it has, but these have not reached it.
Async<Result<async::Mutex::Guard>> await_turn(Sandbox& sandbox,
                                              const std::shared_ptr<async::Mutex>& session,
                                              const CommandRequest& request) {
  const bool is_free = session.use_count() == 1;
  if (is_free) co_return co_await session->lock();
  constexpr std::size_t max_waiting = 512;
  constexpr std::size_t max_waiting_bytes = 64 * mib;
  std::size_t size = request.input.size() + (request.script ? request.script->size() : 0);
  for (const auto& [name, value] : request.env) size += name.size() + value.size();
  Sandbox::ShellQueue& queue = sandbox.shell_queue;
  if (queue.commands == max_waiting || queue.bytes + size > max_waiting_bytes) {
    co_return fail(Errc::busy,
                   "the sandbox has its limit of {} commands or {} MiB waiting for their shells; "
                   "wait, or kill the commands ahead of them",
                   max_waiting, max_waiting_bytes / mib);
  }
  queue = {queue.commands + 1, queue.bytes + size};
  const Defer leave([&] { queue = {queue.commands - 1, queue.bytes - size}; });
  co_return co_await session->lock();
}

}  // namespace

Result<> validate(const CommandRequest& request) {
  const bool has_argv = !request.argv.empty();
  if ((has_argv && request.script) || (!has_argv && !request.script && !request.terminal)) {
    return fail(Errc::invalid_request,
                R"(give either "argv", as in ["ls", "-l"], or "command", as in "ls -l | head")");
  }
  const auto has_nul = [](const std::string& text) { return text.contains('\0'); };
  if (std::ranges::any_of(request.argv, has_nul) || (request.script && has_nul(*request.script))) {
    return fail(Errc::invalid_request, "a command cannot hold a NUL byte; send such data as stdin");
  }
  if (request.argv.size() > max_arguments) {
    return fail(Errc::too_large, "a command may have {} arguments at most", max_arguments);
  }
  if (request.timeout_ms && (*request.timeout_ms < 1 || *request.timeout_ms > longest_period_ms)) {
    return fail(Errc::invalid_request,
                "timeoutMs must be from 1 to {}, a year; leave it out for none", longest_period_ms);
  }
  if (request.shell ? !request.script : request.resets_shell) {
    return fail(Errc::invalid_request,
                R"(a shell session needs "shell", its name, and a "command")");
  }
  if (request.shell) TRY(validate_plain_name("a shell's name", *request.shell));
  if (request.cwd) TRY(validate_path("cwd", *request.cwd));
  if (request.user) TRY(validate_user(*request.user));
  return validate_env(request.env);
}

Async<Result<Access>> open_for(Sandbox& sandbox, const CommandRequest& request) {
  if (!request.shell) co_return co_await sandbox.open();
  struct Turn {
    std::shared_ptr<async::Mutex> session;
    async::Mutex::Guard guard;
    std::shared_ptr<void> hold;
  };
  std::erase_if(sandbox.shell_turns, [](const auto& entry) { return entry.second.expired(); });
  auto session = sandbox.shell_turns[*request.shell].lock();
  if (!session) sandbox.shell_turns[*request.shell] = session = std::make_shared<async::Mutex>();
  auto guard = CO_TRY(co_await await_turn(sandbox, session, request));
  Access access = CO_TRY(co_await sandbox.open());
  access.activity.hold = std::make_shared<Turn>(session, std::move(guard), access.activity.hold);
  co_return access;
}

std::unique_ptr<Task> begin_awaited(Sandbox& sandbox, const Access& access,
                                    const CommandRequest& request) {
  auto task = std::make_unique<Task>(access.guest, message_for(sandbox, request, true));
  task->count_as(access.activity);
  task->observe([entry = sandbox.recent_commands.add(task->id(), line_of(request),
                                                     task->made_ms())](const Output& output) {
    entry->append(output.bytes);
    entry->outcome = output.outcome;
  });
  task->send_first_input(request.input, !request.open_input);
  return task;
}

std::unique_ptr<Task> begin_hook(const Sandbox& sandbox, const Access& access,
                                 const CommandRequest& request, wire::TaskId id) {
  wire::StartCommand command = message_for(sandbox, request);
  command.label = format("(the step {})", id);
  command.id = std::move(id);
  command.make_cwd = true;
  return std::make_unique<Task>(access.guest, command);
}

Async<Result<Background>> start_background(Context& context, Sandbox& sandbox,
                                           const CommandRequest& request,
                                           const Idempotency& idempotency,
                                           std::optional<bool>& has_started) {
  if (idempotency.key.empty())
    co_return co_await start_anew(sandbox, request, idempotency, has_started);

  const wire::TaskId id = id_for(idempotency);
  const auto turn = co_await sandbox.keyed_starts.lock();
  const store::SandboxKey key = sandbox.record().key();
  const auto earlier = CO_TRY(co_await context.with_store([&](store::Store& store) {
    return store.claim_command_key(key, id, idempotency.fingerprint, unix_time_ms());
  }));
  if (earlier && *earlier != idempotency.fingerprint) {
    co_return fail(Errc::conflict,
                   "this Idempotency-Key was used for another command; use a new key");
  }
  if (earlier) co_return co_await find_again(sandbox, id, request, has_started);

  auto started = co_await start_anew(sandbox, request, idempotency, has_started);
  if (has_started == false) {
    ignore(co_await context.with_store(
        [&](store::Store& store) { return store.erase_command_key(key, id); }));
  }
  co_return started;
}

Async<Result<Collected>> collect(Task& task, std::size_t limit) {
  Collected collected{.out = HeadAndTail(limit), .err = HeadAndTail(limit)};
  for (;;) {
    const Output output = CO_TRY(co_await task.next());
    for (const auto& [stream, bytes] : output.chunks()) {
      (stream == wire::Stream::out ? collected.out : collected.err).append(bytes);
    }
    if (output.outcome) {
      collected.outcome = *output.outcome;
      co_return collected;
    }
  }
}

Async<Result<Output>> read_whole_characters(Task& task, std::uint64_t offset, Milliseconds wait) {
  const auto deadline = Clock::now() + wait;
  for (;;) {
    Output output = CO_TRY(co_await task.read_at(offset, wait));
    const std::size_t unfinished = output.outcome ? 0 : unfinished_utf8_length(output.bytes);
    output.bytes.resize(output.bytes.size() - unfinished);
    wait = std::chrono::duration_cast<Milliseconds>(deadline - Clock::now());
    if (unfinished == 0 || !output.bytes.empty() || wait <= Milliseconds(0)) co_return output;
    CO_TRY(co_await task.read_at(output.offset + unfinished, wait));
  }
}

Result<std::unique_ptr<Task>> find_command(Sandbox& sandbox, const std::string& id,
                                           std::uint64_t offset) {
  if (Access access = sandbox.look_in(); access.guest) {
    auto task = std::make_unique<Task>(std::move(access.guest), id, offset);
    task->count_as(std::move(access.activity));
    return task;
  }
  if (sandbox.state() == State::paused) return cannot_answer();
  const auto reason = sandbox.lifecycle().record().stop_reason;
  const bool was_lost = sandbox.lifecycle().is_awake() ||
                        reason == lifecycle::StopReason::machine_lost ||
                        reason == lifecycle::StopReason::heartbeat;
  return fail(
      was_lost ? Errc::machine_lost : Errc::process_not_found,
      "the sandbox has no command {}: its machine {}, and commands last only as long as that",
      quote(id), was_lost ? "was lost" : "is not running");
}

Async<Result<std::vector<wire::CommandInfo>>> list_commands(Sandbox& sandbox) {
  const auto guest = sandbox.look_in().guest;
  if (!guest && sandbox.state() == State::paused) co_return cannot_answer();
  if (!guest) co_return std::vector<wire::CommandInfo>{};
  co_return CO_TRY(co_await guest->ask(wire::List{})).commands;
}

Async<Result<std::unique_ptr<Task>>> reach_command(Sandbox& sandbox, const std::string& id) {
  if (sandbox.state() == State::paused) CO_TRY(co_await sandbox.open());
  co_return find_command(sandbox, id);
}

}  // namespace berth::broker
