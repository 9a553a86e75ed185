#include <algorithm>
#include <array>
#include <csignal>

#include "api/e2b/booting.hpp"
#include "api/e2b/call.hpp"
#include "api/e2b/connect.hpp"
#include "base/encoding.hpp"
#include "base/signals.hpp"

// envd's Process service.
namespace berth::api::e2b {
namespace {

using broker::Task;

constexpr std::size_t max_memo_bytes = 64 * kib;

const json::Value& part_of(Fields& fields, std::string_view key) {
  static const json::Value nothing = json::Object{};
  const json::Value* part = fields.value(key);
  return part != nullptr ? *part : nothing;
}

Result<wire::TerminalSize> read_size(const json::Value& terminal) {
  Fields outer(terminal, "pty.");
  Fields fields(part_of(outer, "size"), "pty.size.");
  wire::TerminalSize size;
  size.rows = static_cast<std::uint16_t>(fields.integer("rows", 0, UINT16_MAX).value_or(size.rows));
  size.cols = static_cast<std::uint16_t>(fields.integer("cols", 0, UINT16_MAX).value_or(size.cols));
  TRY(outer.check());
  TRY(fields.check());
  return size;
}

// What List tells of a process. The guest keeps it, so it outlasts this broker.
std::string memo_for(const json::Value& config, const std::optional<std::string>& tag) {
  json::Object memo{{"config", config}};
  if (tag) memo["tag"] = tag->substr(0, kib);
  for (const char* part : {"envs", "args", "cwd", "cmd"}) {
    if (json::serialize(memo).size() <= max_memo_bytes) return json::serialize(memo);
    memo["config"].get_object().erase(part);
  }
  return R"({"config":{}})";
}

Result<broker::CommandRequest> read_start(const Call& call, const json::Value& message) {
  Fields fields(message);
  const json::Value& config = part_of(fields, "process");
  Fields process(config, "process.");
  std::vector<std::string> argv = process.list_of_text("args");
  argv.insert(argv.begin(), process.text("cmd").value_or(""));
  if (argv[0].empty()) process.reject("cmd", "the program to run");

  broker::CommandRequest request = login_command(*call.target, std::move(argv));
  for (const auto& [name, value] : process.map_of_text("envs")) request.env[name] = value;
  if (auto cwd = process.text("cwd"); !cwd.value_or("").empty()) request.cwd = std::move(cwd);
  if (!call.user.empty()) request.user = call.user;
  request.open_input = fields.boolean("stdin").value_or(true);
  if (const json::Value* terminal = fields.value("pty"))
    request.terminal = TRY(read_size(*terminal));
  const auto tag = fields.text("tag");
  TRY(fields.check());
  TRY(process.check());
  request.memo = memo_for(config, tag);

  const auto timeout =
      parse_number<std::int64_t>(header_of(call.exchange.request(), "Connect-Timeout-Ms"));
  if (timeout > 0) request.timeout_ms = std::min(*timeout, longest_period_ms);
  TRY(validate(request));
  return request;
}

struct Process {
  wire::CommandInfo info;
  std::unique_ptr<Task> task;
};

// Nothing for a command that the SDK did not start.
Async<Result<std::optional<json::Object>>> describe(Call& call, const wire::CommandInfo& command) {
  const auto task = CO_TRY(find_command(*call.target, command.id));
  const auto info = co_await task->inspect();
  const auto memo = json::parse(info ? info->memo : "");
  if (!memo || !memo->is_object()) co_return std::nullopt;
  json::Object view = memo->get_object();
  view["pid"] = command.pid;
  co_return view;
}

enum class Among : std::uint8_t { running, remembered };

Async<Result<Process>> find_process(Call& call, const json::Value& message,
                                    Among among = Among::running) {
  Fields fields(message);
  Fields selector(part_of(fields, "process"), "process.");
  const auto pid = selector.integer("pid");
  const auto tag = selector.text("tag");
  CO_TRY(fields.check());
  CO_TRY(selector.check());
  CO_TRY(co_await call.reach());
  auto commands = CO_TRY(co_await list_commands(*call.target));
  std::ranges::reverse(commands);
  for (const wire::CommandInfo& command : commands) {
    if ((command.outcome && among == Among::running) || (!tag && pid != command.pid)) continue;
    if (tag) {
      auto view = CO_TRY(co_await describe(call, command));
      if (!view || (*view)["tag"] != json::Value(*tag)) continue;
    }
    co_return Process{command,
                      CO_TRY(find_command(*call.target, command.id, command.output_bytes))};
  }
  co_return fail(Errc::process_not_found, "the process {} was not found; it may have ended",
                 tag ? quote(*tag) : std::to_string(pid.value_or(0)));
}

void add_data(Stream& stream, std::string_view kind, std::string_view bytes) {
  stream.add(format(R"({{"event":{{"data":{{"{}":"{}"}}}}}})", kind, to_base64(bytes)));
}

json::Object end_of(const wire::Outcome& outcome, const std::string& advice) {
  const bool has_exited = outcome.signal == 0;
  std::string status = format("exit status {}", outcome.exit_code);
  if (!has_exited) {
    // As Go words it.
    status = outcome.signal == SIGKILL   ? "signal: killed"
             : outcome.signal == SIGTERM ? "signal: terminated"
                                         : "signal: " + signal_name(outcome.signal);
  }
  json::Object end{{"exitCode", has_exited ? outcome.exit_code : -1},
                   {"exited", has_exited},
                   {"status", status}};
  if (outcome.reason == wire::Reason::out_of_memory) status += " (the sandbox ran out of memory)";
  if (outcome.exit_code != 0)
    end["error"] = advice.empty() ? status : format("{}\n{}", status, trim(advice));
  return end;
}

// A stream that is cut has no last frame, by which the SDK knows to ask whether the sandbox lives.
Async<Result<>> follow_process(Call& call, Stream& stream, Task& task,
                               const wire::CommandInfo& info) {
  const auto watch = call.on_cut([&] { task.interrupt(); });
  stream.add(format(R"({{"event":{{"start":{{"pid":{}}}}}}})", info.pid));
  const std::string_view errors = info.terminal ? "pty" : "stderr";
  for (;;) {
    CO_TRY(co_await stream.flush());
    const broker::Output output = CO_TRY(co_await task.poll());
    if (output.missed > 0)
      add_data(stream, errors,
               format("\nberth: {} of output were not read in time, and are lost\n",
                      human_size(output.missed)));
    for (const auto& [origin, bytes] : output.chunks())
      add_data(stream, origin == wire::Stream::out && !info.terminal ? "stdout" : errors, bytes);
    if (!output.outcome) {
      if (output.bytes.empty()) stream.add(R"({"event":{"keepalive":{}}})");
      continue;
    }
    if (output.outcome->reason == wire::Reason::timed_out)
      co_return co_await stream.end(Error{Errc::timeout, "the command timed out, and was killed"});
    const std::string advice = call.target->network().explain_denials(info.started_ms);
    const json::Object event{{"end", end_of(*output.outcome, advice)}};
    stream.add(json::serialize(json::Object{{"event", event}}));
    co_return co_await stream.end();
  }
}

// The command waits for its reader while it has one, so no output is lost, and then runs on.
Async<Result<>> start_process(Call& call) {
  Stream stream(call.exchange);
  const json::Value message = CO_TRY(co_await stream.receive_only());
  const broker::CommandRequest request = CO_TRY(read_start(call, message));
  CO_TRY(co_await call.reach());
  const broker::Access access = CO_TRY(co_await call.target->open());
  const auto task = begin_awaited(*call.target, access, request);
  const wire::Started started = CO_TRY(co_await task->started());
  task->leave_running();
  co_return co_await follow_process(call, stream, *task,
                                    {.pid = started.pid,
                                     .terminal = request.terminal.has_value(),
                                     .started_ms = task->made_ms()});
}

Async<Result<>> connect_to_process(Call& call) {
  Stream stream(call.exchange);
  const json::Value message = CO_TRY(co_await stream.receive_only());
  const Process process = CO_TRY(co_await find_process(call, message, Among::remembered));
  co_return co_await follow_process(call, stream, *process.task, process.info);
}

Async<Result<>> list_processes(Call& call) {
  CO_TRY(co_await call.json_body());
  CO_TRY(co_await call.reach());
  json::Array processes;
  for (const wire::CommandInfo& command : CO_TRY(co_await list_commands(*call.target))) {
    if (command.outcome) continue;
    if (auto view = CO_TRY(co_await describe(call, command)))
      processes.emplace_back(std::move(*view));
  }
  co_return co_await call.reply(200, json::Object{{"processes", std::move(processes)}});
}

Async<Result<>> write_input(Call& call, const Process& process, const json::Value& message) {
  Fields fields(message);
  Fields input(part_of(fields, "input"), "input.");
  const auto keys = input.text("pty");
  auto bytes = from_base64(keys.value_or(input.text("stdin").value_or("")));
  if (!bytes) input.reject(keys ? "pty" : "stdin", "base64");
  CO_TRY(fields.check());
  CO_TRY(input.check());
  if (keys && !process.info.terminal)
    co_return fail(Errc::conflict, "the process has no terminal; send it stdin instead");
  const auto watch = call.broker.terms.on_end(*call.target, [&] { process.task->interrupt(); });
  const auto deadline = Clock::now() + call.exchange.stall_timeout();
  CO_TRY(co_await process.task->write(std::move(*bytes), deadline));
  const Result<> written = co_await process.task->flush(false, deadline);
  if (written || written.error().code != Errc::input_closed) co_return written;
  co_return fail(Errc::input_closed, "the process's stdin is closed; start it with `stdin: true`");
}

Async<Result<>> stream_input(Call& call) {
  Stream stream(call.exchange);
  std::optional<Process> process;
  while (const auto message = CO_TRY(co_await stream.receive())) {
    Fields fields(*message);
    if (const json::Value* start_process = fields.value("start"))
      process = CO_TRY(co_await find_process(call, *start_process));
    if (const json::Value* data = fields.value("data")) {
      if (!process) co_return fail(Errc::invalid_request, "the first message must be a `start`");
      CO_TRY(co_await call.reach());
      CO_TRY(co_await write_input(call, *process, *data));
    }
  }
  stream.add("{}");
  co_return co_await stream.end();
}

Async<Result<>> close_input(Call& call, const Process& process, const json::Value& /*message*/) {
  if (process.info.terminal)
    co_return fail(Errc::conflict, "a terminal's input cannot be closed; send it Ctrl-D");
  co_return co_await process.task->flush(true, Clock::now() + call.exchange.stall_timeout());
}

Async<Result<>> send_signal(Call& /*call*/, const Process& process, const json::Value& message) {
  Fields fields(message);
  const json::Value& signal = part_of(fields, "signal");
  if (signal == "SIGNAL_SIGTERM" || signal == SIGTERM)
    co_return co_await process.task->signal(SIGTERM);
  if (signal != "SIGNAL_SIGKILL" && signal != SIGKILL)
    co_return fail(Errc::invalid_request, "'signal' must be SIGNAL_SIGKILL or SIGNAL_SIGTERM");
  CO_TRY(co_await process.task->signal(SIGKILL));
  ignore(co_await process.task->kill());  // It may have ended and been forgotten already.
  co_return Result<>{};
}

Async<Result<>> resize(Call& /*call*/, const Process& process, const json::Value& message) {
  Fields fields(message);
  const json::Value* terminal = fields.value("pty");
  if (terminal == nullptr) co_return Result<>{};
  co_return co_await process.task->resize(CO_TRY(read_size(*terminal)));
}

template <auto Act>
Async<Result<>> on_process(Call& call) {
  const json::Value message = CO_TRY(co_await call.json_body());
  const Process process = CO_TRY(co_await find_process(call, message));
  CO_TRY(co_await Act(call, process, message));
  co_return co_await call.reply(200, json::Object{});
}

}  // namespace

std::span<const Route> process_routes() {
  static constexpr std::array routes{
      Route{"POST", "/process.Process/Start", "", start_process, Manner::stream},
      Route{"POST", "/process.Process/Connect", "", connect_to_process, Manner::stream},
      Route{"POST", "/process.Process/StreamInput", "", stream_input, Manner::stream},
      Route{"POST", "/process.Process/List", "", list_processes, Manner::unary},
      Route{"POST", "/process.Process/SendInput", "", on_process<write_input>, Manner::unary},
      Route{"POST", "/process.Process/CloseStdin", "", on_process<close_input>, Manner::unary},
      Route{"POST", "/process.Process/SendSignal", "", on_process<send_signal>, Manner::unary},
      Route{"POST", "/process.Process/Update", "", on_process<resize>, Manner::unary},
  };
  return routes;
}

}  // namespace berth::api::e2b
