#include "base/defer.hpp"
#include "base/text.hpp"
#include "broker/sandbox.hpp"
#include "workspace/upkeep.hpp"

namespace berth::broker {
namespace {

using store::Phase;
using store::Store;

Async<Result<>> end_work(GuestClient& guest) {
  const wire::CommandList list = CO_TRY(co_await guest.ask(wire::List{}));
  std::vector<Call> kills;
  for (const wire::CommandInfo& command : list.commands) {
    if (command.has_processes) kills.push_back(guest.send(wire::Kill{command.id}));
  }
  for (const wire::TaskId& job : list.file_jobs) kills.push_back(guest.send(wire::Kill{job}));
  for (const Call& kill : kills) ignore(co_await reply_to<wire::CommandInfo>(kill));
  co_return Result<>{};
}

}  // namespace

// Commands and uploads may write until they end, so the last save comes after that. A lasting
// sandbox is saved before as well, so that a refusal leaves its commands running.
Async<Result<Report>> Sandbox::save_for_removal(Removal removal) {
  const auto guest = CO_TRY(co_await machine());
  const Folders::Occasion occasion{.cause = record_.ephemeral ? "run" : "removal", .is_last = true};
  Report first;
  if (!record_.ephemeral && removal == Removal::careful) {
    first = co_await folders_.save(guest, occasion);
    CO_TRY(first.outcome());
  }
  CO_TRY(co_await end_work(*guest));

  Report last = co_await folders_.save(guest, occasion);
  for (std::size_t index = 0; index < first.folders.size(); ++index) {
    workspace::Synced& earlier = first.folders[index].synced;
    workspace::Synced& later = last.folders[index].synced;
    if (earlier.made_version && !later.made_version) std::swap(earlier, later);
    carry_events(earlier, later);
  }
  co_return last;
}

Async<Error> Sandbox::keep_after(Error error) {
  // If this cannot be written, the next broker tries the removal again, as carefully.
  if (std::exchange(record_.ephemeral, false)) {
    ignore(
        co_await context_.with_store([this](Store& store) { return store.make_lasting(record_); }));
  }
  error.message += format(
      ". The sandbox {0} is kept: remove it again when that is put right, or give up its changes "
      "with `berth rm --force {0}`",
      record_.name);
  co_return error;
}

Async<Result<Report>> Sandbox::remove(Removal removal) {
  const auto turn = co_await transition_.lock();
  if (!exists_) co_return Report{};
  is_closing_ = true;
  const Defer reopen([this] { is_closing_ = false; });

  Result<Report> saved;
  if (folders_.outlive_sandbox() && record_.phase == Phase::used) {
    saved = co_await save_for_removal(removal);
    // A machine that died unnoticed still has its files, and a new one can save them.
    if (!guest_ && state_ == State::failed) saved = co_await save_for_removal(removal);
  }
  const Report report = saved ? std::move(*saved) : folders_.report_failure(saved.error());
  if (const auto outcome = report.outcome(); !outcome && removal == Removal::careful) {
    co_return Failure(co_await keep_after(outcome.error()));
  }
  CO_TRY(co_await destroy());
  co_return report;
}

Async<Result<>> Sandbox::destroy() {
  provider::Provider& provider = *CO_TRY(context_.provider(spec().provider));
  const bool may_have_machine = state_ != State::created;
  // If the mark cannot be written the removal goes on, or a full disk could never be freed.
  const bool needs_mark = !record_.ephemeral || folders_.outlive_sandbox();
  if (std::exchange(record_.phase, Phase::removing) != Phase::removing && needs_mark) {
    ignore(co_await context_.with_store(
        [this](Store& store) { return store.set_phase(record_, Phase::removing); }));
  }
  state_ = State::stopping;
  if (const auto guest = std::exchange(guest_, nullptr)) guest->close(gone().error());
  co_await folders_.settle();

  auto removed = co_await provider.destroy(record_.id);
  if (!removed && !may_have_machine && removed.error().code == Errc::unavailable) removed = {};
  std::vector<std::string> pools;
  if (removed) {
    removed = co_await context_.with_store([&](Store& store) {
      return context_.repository.freeing_transaction([&]() -> Result<> {
        pools = TRY(workspace::withdraw(context_.repository, record_));
        return store.erase(record_);
      });
    });
  }
  exists_ = !removed;
  state_ = removed ? State::stopped : State::failed;
  for (const std::string& pool : pools) {
    co_await async::run_on(async::Lane::blocking,
                           [&] { workspace::clear_if_abandoned(context_.repository, pool); });
  }
  co_return removed;
}

}  // namespace berth::broker
