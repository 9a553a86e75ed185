#include "api/e2b/booting.hpp"

#include "api/e2b/call.hpp"
#include "base/text.hpp"

namespace berth::api::e2b {
namespace {

using broker::Access;
using broker::CommandRequest;
using broker::Sandbox;

constexpr Milliseconds patience = Seconds(50);  // The SDKs give up on a request after a minute.
constexpr std::size_t quoted_bytes = 2 * kib;
const auto broker_began = std::chrono::system_clock::now();

Async<Result<broker::Collected>> run(Sandbox& sandbox, const Access& access,
                                     CommandRequest request) {
  request.timeout_ms = patience.count();
  const auto task = begin_awaited(sandbox, access, request);
  CO_TRY(co_await task->started());
  co_return co_await collect(*task, quoted_bytes);
}

Async<Result<>> copy_seeds(Sandbox& sandbox, const Access& access) {
  constexpr std::string_view script =
      R"(for name in work workspace; do [ ! -d "$0/$name" ] || cp -a "$0/$name/." "/$name" || exit; done)";
  const auto copied =
      CO_TRY(co_await run(sandbox, access,
                          {.argv = {"/bin/sh", "-c", std::string(script), std::string(seed_folder)},
                           .cwd = "/",
                           .user = "root"}));
  if (copied.outcome.exit_code == 0) co_return Result<>{};
  co_return fail(Errc::hook_failed, "cannot copy the template's files into /workspace or /work: {}",
                 printable(trim(copied.err.kept())));
}

Async<Result<>> check_still_well(broker::Task& start) {
  const wire::CommandInfo info = CO_TRY(co_await start.inspect());
  if (!info.outcome || info.outcome->exit_code == 0) co_return Result<>{};
  const std::uint64_t from = info.output_bytes - std::min(info.output_bytes, quoted_bytes);
  const broker::Output output = CO_TRY(co_await start.read_at(from, Milliseconds(0)));
  co_return fail(Errc::hook_failed, "the template's start command exited with {}: {}",
                 info.outcome->exit_code, printable(trim(output.bytes)));
}

Async<Result<>> make_ready(Sandbox& sandbox, const Identity& identity, bool is_fresh) {
  const Access access = CO_TRY(co_await sandbox.open());
  if (is_fresh) CO_TRY(co_await copy_seeds(sandbox, access));

  const auto in_bash = [&](const std::string& command) {
    return login_command(sandbox, {"/bin/bash", "-l", "-c", command});
  };
  std::unique_ptr<broker::Task> start;
  if (!identity.start_command.empty()) {
    start = begin_hook(sandbox, access, in_bash(identity.start_command), "start");
    CO_TRY(co_await start->started());
  }
  if (identity.ready_command.empty()) co_return Result<>{};
  const auto deadline = Clock::now() + patience;
  for (Milliseconds pause(5); Clock::now() < deadline;
       pause = std::min(pause * 2, Milliseconds(200))) {
    const auto ready = CO_TRY(co_await run(sandbox, access, in_bash(identity.ready_command)));
    if (ready.outcome.exit_code == 0) co_return Result<>{};
    if (start) CO_TRY(co_await check_still_well(*start));
    co_await async::sleep(pause);
  }
  co_return fail(Errc::hook_failed, "the template's ready command {} did not succeed within {} s",
                 quote(identity.ready_command), patience.count() / 1000);
}

}  // namespace

CommandRequest login_command(const Sandbox& sandbox, std::vector<std::string> argv) {
  const std::string folder = sandbox.image() ? sandbox.image()->working_directory : "";
  return {.argv = std::move(argv),
          .env = {{"E2B_SANDBOX", "true"},
                  {"E2B_SANDBOX_ID", sandbox.record().id},
                  {"E2B_TEMPLATE_ID", identity_of(sandbox.record()).template_id}},
          .cwd = folder.empty() ? std::nullopt : std::optional(folder),
          .is_login = true};
}

Async<Result<>> boot(Sandbox& sandbox) {
  const lifecycle::Wake wake = CO_TRY(co_await sandbox.start()).wake;
  // berth's own API may have started the machine. An earlier broker saw to those of its time.
  const std::int64_t started_ms = sandbox.lifecycle().record().started;
  if (started_ms < std::chrono::floor<Milliseconds>(broker_began.time_since_epoch()).count() ||
      std::exchange(memory_of(sandbox).booted_ms, started_ms) == started_ms)
    co_return Result<>{};
  const Identity identity = identity_of(sandbox.record());
  if (!identity.is_built) co_return Result<>{};
  const Result<> ready =
      co_await make_ready(sandbox, identity, wake.how == lifecycle::Wake::How::fresh);
  if (!ready) ignore(co_await sandbox.stop());  // So that the next call tries again.
  co_return ready;
}

}  // namespace berth::api::e2b
