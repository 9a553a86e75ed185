#include "api/rest/command_stream.hpp"

#include "api/rest/problem.hpp"
#include "api/rest/relay.hpp"
#include "api/rest/requests.hpp"
#include "api/rest/views.hpp"
#include "api/rest/workspace_views.hpp"

namespace berth::api {
namespace {

using Handle = broker::Sandboxes::Handle;

// What one of these routes holds while its socket is open.
struct Session {
  Call& call;
  Relay relay;
  std::unique_ptr<broker::Task> task;
  bool owns_sandbox = false;
};

Async<Result<json::Value>> read_first_message(Session& session) {
  const auto message =
      CO_TRY(co_await session.relay.read_first(session.call.exchange.stall_timeout()));
  auto value = json::parse(message);
  if (!value)
    co_return fail(Errc::invalid_request, "the first message is {}", value.error().message);
  co_return value;
}

Result<broker::CommandRequest> read_command(const json::Value& value, const char* path) {
  Fields fields(value, path);
  return read_command_request(fields);
}

Async<Result<>> follow(Session& session, broker::Sandbox& sandbox,
                       const std::optional<broker::Woken>& woken = {}) {
  json::Object started{{"id", session.task->id()}};
  if (woken) started["wake"] = view_of(*woken);
  CO_TRY(co_await session.relay.tell("started", std::move(started)));
  const auto watch =
      sandbox.on_restraint([&](std::string note) { session.relay.note(std::move(note)); });
  const wire::Outcome outcome = CO_TRY(co_await session.relay.carry(*session.task, sandbox));
  co_return co_await session.relay.tell("exit", view_of(outcome, sandbox, session.task->made_ms()));
}

Async<Result<>> run_command(Session& session, broker::Sandbox& sandbox,
                            const broker::CommandRequest& request) {
  if (!sandbox.spec().repositories.empty()) {
    // A run that nobody is waiting for must not hold its workspace until setup.sh ends.
    session.relay.report_hooks(sandbox, [&session, &sandbox]() -> Async<> {
      if (session.owns_sandbox)
        ignore(co_await session.call.broker.sandboxes.remove(sandbox.shared_from_this()));
    });
  }
  const broker::Access access = CO_TRY(co_await open_for(sandbox, request));
  session.task = begin_awaited(sandbox, access, request);
  CO_TRY(co_await session.task->started());
  co_return co_await follow(session, sandbox, access.woken);
}

Async<Result<>> exec_over(Session& session, broker::Sandbox& sandbox) {
  const json::Value first = CO_TRY(co_await read_first_message(session));
  const auto request = CO_TRY(read_command(first, ""));
  co_return co_await run_command(session, sandbox, request);
}

Async<Result<>> run(Session& session, Handle& sandbox) {
  const json::Value first = CO_TRY(co_await read_first_message(session));
  const json::Value nothing = json::Object{};
  Fields fields(first);
  const json::Value* sandbox_part = fields.value("sandbox");
  const json::Value* command_part = fields.value("command");
  CO_TRY(fields.finish());
  const auto wanted =
      CO_TRY(read_sandbox_request(sandbox_part != nullptr ? *sandbox_part : nothing));
  const auto request =
      CO_TRY(read_command(command_part != nullptr ? *command_part : nothing, "command."));

  sandbox = CO_TRY(
      co_await session.call.broker.sandboxes.create_ephemeral(session.call.caller(), wanted));
  session.owns_sandbox = true;
  CO_TRY(co_await session.relay.tell("sandbox", {{"sandbox", view_of(*sandbox)}}));
  co_return co_await run_command(session, *sandbox, request);
}

Async<> tell_failure(Session& session, const Result<>& result) {
  if (result) co_return;
  json::Object problem = problem_of(result.error());
  note_start(problem, result.error(), session.task ? session.task->has_started() : false);
  ignore(co_await session.relay.tell("error", std::move(problem)));
}

Async<> finish_run(Session& session, const Handle& sandbox) {
  const auto removed = co_await session.call.broker.sandboxes.remove(sandbox);
  if (removed && !removed->folders.empty()) {
    ignore(co_await session.relay.tell("saved", view_of(*removed)));
  } else if (!removed && !sandbox->record().ephemeral) {
    ignore(co_await session.relay.tell("unsaved", problem_of(removed.error())));
  }
}

}  // namespace

Async<Result<>> stream_run(Call& call) {
  auto socket = CO_TRY(co_await call.exchange.upgrade());
  Session session{call, Relay(std::move(socket))};
  Handle sandbox;
  auto result = co_await run(session, sandbox);
  co_await tell_failure(session, result);
  if (sandbox) co_await finish_run(session, sandbox);
  co_await session.relay.close();
  co_return result;
}

Async<Result<>> stream_exec(Call& call) {
  const Handle sandbox = CO_TRY(call.sandbox());
  auto socket = CO_TRY(co_await call.exchange.upgrade());
  Session session{call, Relay(std::move(socket))};
  auto result = co_await exec_over(session, *sandbox);
  co_await tell_failure(session, result);
  co_await session.relay.close();
  co_return result;
}

Async<Result<>> stream_attach(Call& call) {
  const Handle sandbox = CO_TRY(call.sandbox());
  const auto offset = CO_TRY(call.number("offset", 0, 0, INT64_MAX));
  auto task = CO_TRY(find_command(*sandbox, call.path_value("id"), offset));
  CO_TRY(co_await task->inspect());
  auto socket = CO_TRY(co_await call.exchange.upgrade());
  Session session{call, Relay(std::move(socket)), std::move(task)};
  auto result = co_await follow(session, *sandbox);
  co_await tell_failure(session, result);
  co_await session.relay.close();
  co_return result;
}

}  // namespace berth::api
