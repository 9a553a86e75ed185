#include "check/subject.hpp"

#include "base/defer.hpp"
#include "base/text.hpp"
#include "broker/files.hpp"

namespace berth::checking {
namespace {

constexpr const char* probe_path = "./berth-probe";
constexpr std::int64_t command_timeout_ms = 240'000;  // A browser, on an emulated processor.
constexpr std::size_t max_output = 512 * kib;

}  // namespace

Async<Result<>> Subject::install_probe(std::string program) {
  CO_TRY(check_wanted());
  const auto job = CO_TRY(co_await start_file_job(
      *sandbox, {.action = wire::FileAction::write, .path = probe_path, .mode = 0755}));
  CO_TRY(co_await broker::upload(
      *job.task, [&]() -> Async<Result<std::string>> { co_return std::exchange(program, {}); }));
  co_return Result<>{};
}

Async<Result<std::unique_ptr<broker::Task>>> Subject::begin(Words argv, bool open_input) {
  CO_TRY(check_wanted());
  const broker::CommandRequest request{
      .argv = std::move(argv), .open_input = open_input, .timeout_ms = command_timeout_ms};
  auto task = begin_awaited(*sandbox, CO_TRY(co_await sandbox->open()), request);
  CO_TRY(co_await task->started());
  CO_TRY(check_wanted());
  co_return task;
}

Async<Result<broker::Collected>> Subject::run(Words argv) {
  const auto task = CO_TRY(co_await begin(std::move(argv), false));
  awaited_ = task.get();
  const Defer forget([this] { awaited_ = nullptr; });
  co_return co_await collect(*task, max_output);
}

Async<Result<std::string>> Subject::act(Words action) {
  action.insert(action.begin(), probe_path);
  const auto [outcome, out, err] = CO_TRY(co_await run(std::move(action)));
  if (outcome.exit_code == 0) co_return out.kept();
  if (err.total() > 0) co_return fail(Errc::conflict, "{}", trim(err.kept()));
  co_return fail(Errc::conflict, "the probe ended with the status {}", outcome.exit_code);
}

Async<Result<Subject::Listening>> Subject::listen() {
  auto task = CO_TRY(co_await begin({probe_path, "listen"}, true));
  const broker::Output output = CO_TRY(co_await task->next());
  const auto port = wire::decode<std::uint16_t>(output.bytes);
  if (!port) co_return fail(Errc::conflict, "the probe cannot listen: {}", trim(output.bytes));
  co_return Listening{std::move(task), *port};
}

void Subject::abandon() {
  is_abandoned_ = true;
  if (awaited_ != nullptr) awaited_->interrupt();
}

Result<> Subject::check_wanted() const {
  if (is_abandoned_) return fail(Errc::disconnected, "the check was interrupted");
  return {};
}

}  // namespace berth::checking
