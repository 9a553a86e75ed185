#include <array>

#include "api/rest/call.hpp"
#include "api/rest/command_stream.hpp"
#include "api/rest/requests.hpp"
#include "api/rest/views.hpp"

namespace berth::api {
namespace {

constexpr std::int64_t default_output_limit = mib;
constexpr std::int64_t max_output_limit = 16 * mib;
constexpr std::uint64_t max_wait_ms = 60'000;

// The command that the path names.
struct Target {
  broker::Sandboxes::Handle sandbox;
  std::unique_ptr<broker::Task> task;
};

Result<Target> target_of(const Call& call) {
  auto sandbox = TRY(call.sandbox());
  auto task = TRY(find_command(*sandbox, call.path_value("id")));
  return Target{std::move(sandbox), std::move(task)};
}

// The same for a route that acts on it.
Async<Result<Target>> awake_target_of(const Call& call) {
  auto sandbox = CO_TRY(call.sandbox());
  auto task = CO_TRY(co_await reach_command(*sandbox, call.path_value("id")));
  co_return Target{std::move(sandbox), std::move(task)};
}

Async<Result<>> await_start(Call& call, broker::Task& task) {
  const auto started = co_await task.started();
  call.command_started = task.has_started();
  CO_TRY(started);
  co_return Result<>{};
}

void add_stream(json::Object& result, const std::string& name, const broker::HeadAndTail& stream) {
  json::set_text(result, name, stream.kept());
  result[name + "Bytes"] = stream.total();
  result[name + "Truncated"] = stream.truncated();
  if (stream.truncated()) result[name + "HeadBytes"] = stream.head_size();
}

Async<Result<>> exec(Call& call) {
  call.command_started.emplace(false);
  const json::Value body = CO_TRY(co_await call.json_body());
  if (!CO_TRY(call.idempotency(body)).key.empty()) {
    co_return fail(
        Errc::invalid_request,
        "exec keeps no result, so it cannot honour Idempotency-Key; use /processes, which does");
  }
  Fields fields(body);
  const auto limit =
      fields.integer("maxOutputBytes", 0, max_output_limit).value_or(default_output_limit);
  const auto request = CO_TRY(read_command_request(fields));
  const auto sandbox = CO_TRY(call.sandbox());

  std::unique_ptr<broker::Task> task;
  bool has_left = false;
  const auto watch = call.exchange.on_hangup([&] {
    has_left = true;
    if (task) task->interrupt();
  });
  const broker::Access access = CO_TRY(co_await open_for(*sandbox, request));
  if (has_left) co_return fail(Errc::disconnected, "the client went away");
  task = begin_awaited(*sandbox, access, request);
  CO_TRY(co_await await_start(call, *task));
  const auto collected = CO_TRY(co_await collect(*task, limit));

  json::Object result = view_of(collected.outcome, *sandbox, task->made_ms());
  add_stream(result, "stdout", collected.out);
  add_stream(result, "stderr", collected.err);
  result["id"] = task->id();
  if (access.woken) result["wake"] = view_of(*access.woken);
  co_return co_await call.reply(200, std::move(result));
}

Async<Result<>> start_command(Call& call) {
  call.command_started.emplace(false);
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const auto request = CO_TRY(read_command_request(fields));
  const auto idempotency = CO_TRY(call.idempotency(body));
  const auto sandbox = CO_TRY(call.sandbox());

  const auto [command, woken] = CO_TRY(co_await start_background(
      call.broker.context, *sandbox, request, idempotency, *call.command_started));
  json::Object view = view_of(command, *sandbox);
  if (woken) view["wake"] = view_of(*woken);
  co_return co_await call.reply(201, std::move(view));
}

Async<Result<>> list_commands(Call& call) {
  Page page = CO_TRY(Page::of(call));
  const auto sandbox = CO_TRY(call.sandbox());
  for (const auto& command : CO_TRY(co_await list_commands(*sandbox))) {
    page.offer(format("{:020}", command.sequence), [&] { return view_of(command, *sandbox); });
  }
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> list_recent(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  json::Array items;
  for (const auto& entry : sandbox->recent_commands.entries()) {
    json::Object item{{"id", entry->id},
                      {"command", to_utf8(entry->command)},
                      {"awaited", !entry->outcome && broker::RecentCommands::is_awaited(entry)},
                      {"startedAt", format_time(entry->started_ms)},
                      {"outputBytes", entry->output_bytes},
                      {"outputTruncated", entry->output_bytes > entry->tail.size()},
                      {"output", to_utf8(entry->tail)}};
    if (const auto& outcome = entry->outcome)
      item["outcome"] = view_of(*outcome, *sandbox, entry->started_ms);
    items.emplace_back(std::move(item));
  }
  co_return co_await call.reply(200, json::Object{{"items", std::move(items)}});
}

Async<Result<>> inspect_command(Call& call) {
  const auto target = CO_TRY(target_of(call));
  const auto info = CO_TRY(co_await target.task->inspect());
  co_return co_await call.reply(200, view_of(info, *target.sandbox));
}

Async<Result<>> kill(Call& call) {
  const auto target = CO_TRY(co_await awake_target_of(call));
  const auto info = CO_TRY(co_await target.task->kill());
  co_return co_await call.reply(200, view_of(info, *target.sandbox));
}

Async<Result<>> read_output(Call& call) {
  const auto target = CO_TRY(target_of(call));
  const auto offset = CO_TRY(call.number("offset", 0, 0, INT64_MAX));
  const Milliseconds wait(CO_TRY(call.number("waitMs", 0, 0, max_wait_ms)));
  const auto output = CO_TRY(co_await read_whole_characters(*target.task, offset, wait));

  json::Array chunks;
  for (const auto& [stream, bytes] : output.chunks()) {
    json::Object chunk{{"stream", stream == wire::Stream::out ? "stdout" : "stderr"}};
    json::set_text(chunk, "text", bytes);
    chunks.emplace_back(std::move(chunk));
  }
  json::Object view{{"offset", output.offset},
                    {"nextOffset", output.offset + output.bytes.size()},
                    {"missedBytes", output.missed},
                    {"chunks", std::move(chunks)}};
  if (output.outcome) view["outcome"] = view_of(*output.outcome, *target.sandbox);
  co_return co_await call.reply(200, std::move(view));
}

Async<Result<>> write_input(Call& call) {
  const auto target = CO_TRY(co_await awake_target_of(call));
  const bool close = CO_TRY(call.flag("close"));
  for (bool at_end = false; !at_end;) {
    std::string piece = CO_TRY(co_await call.exchange.read_some());
    at_end = piece.empty();
    const auto watch = call.exchange.on_hangup([&] { target.task->interrupt(); });
    const auto deadline = Clock::now() + call.exchange.stall_timeout();
    CO_TRY(co_await (at_end ? target.task->flush(close, deadline)
                            : target.task->write(std::move(piece), deadline)));
  }
  co_return co_await call.reply_empty();
}

Async<Result<>> signal(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const int number = CO_TRY(read_signal(fields));
  const auto target = CO_TRY(co_await awake_target_of(call));
  CO_TRY(co_await target.task->signal(number));
  co_return co_await call.reply_empty();
}

Async<Result<>> resize(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const auto size = CO_TRY(read_terminal_size(fields));
  const auto target = CO_TRY(target_of(call));
  CO_TRY(co_await target.task->resize(size));
  co_return co_await call.reply_empty();
}

}  // namespace

std::span<const Route> command_routes() {
  static constexpr std::array routes{
      Route{"POST", "/v1/sandboxes/{name}/exec", "", exec},
      Route{"GET", "/v1/sandboxes/{name}/exec", "", stream_exec},
      Route{"GET", "/v1/sandboxes/{name}/commands", "", list_recent},
      Route{"GET", "/v1/run", "", stream_run},
      Route{"POST", "/v1/sandboxes/{name}/processes", "", start_command},
      Route{"GET", "/v1/sandboxes/{name}/processes", "cursor limit", list_commands},
      Route{"GET", "/v1/sandboxes/{name}/processes/{id}", "", inspect_command},
      Route{"DELETE", "/v1/sandboxes/{name}/processes/{id}", "", kill},
      Route{"GET", "/v1/sandboxes/{name}/processes/{id}/output", "offset waitMs", read_output,
            false, true},
      Route{"GET", "/v1/sandboxes/{name}/processes/{id}/attach", "offset", stream_attach, false,
            true},
      Route{"POST", "/v1/sandboxes/{name}/processes/{id}/input", "close", write_input},
      Route{"POST", "/v1/sandboxes/{name}/processes/{id}/signal", "", signal},
      Route{"POST", "/v1/sandboxes/{name}/processes/{id}/resize", "", resize},
  };
  return routes;
}

}  // namespace berth::api
