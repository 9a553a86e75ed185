#include "broker/terms.hpp"

#include <algorithm>

#include "base/defer.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace berth::broker {
namespace {

// The terms are by the wall clock, which may be set meanwhile. An end that failed waits as long.
constexpr std::int64_t longest_nap_ms = 30'000;
// Each look is at every sandbox.
constexpr std::int64_t shortest_nap_ms = 20;

bool is_running(const store::Term& term) {
  return term.ends_ms != 0 && !term.is_over;
}

// One that is waiting for its first start is given time for that. One whose term is over, and
// which berth's own API has woken, goes back to sleep.
std::int64_t due_at(const Sandbox& sandbox, std::int64_t now) {
  constexpr std::int64_t time_to_start_ms = 600'000;
  constexpr std::int64_t quiet_ms = 60'000;
  const store::SandboxRecord& record = sandbox.record();
  const lifecycle::Record& life = sandbox.lifecycle().record();
  if (is_running(record.term)) {
    return std::max(record.term.ends_ms,
                    life.state == State::created ? record.created_ms + time_to_start_ms : 0);
  }
  const bool is_woken =
      record.term.is_over && !record.term.is_final && life.state == State::running;
  return is_woken ? (life.is_in_use ? now : life.last_active) + quiet_ms : lifecycle::never;
}

Result<> check_exists(const Sandbox& sandbox) {
  if (!sandbox.is_removing() && !sandbox.record().term.is_final) return {};
  return fail(Errc::sandbox_not_found, "the sandbox {} has been removed",
              quote(sandbox.record().name));
}

Async<Result<>> put_to_sleep(Sandbox& sandbox, Ending how) {
  if (how == Ending::pause && sandbox.lifecycle().traits().pauses) {
    if (!sandbox.lifecycle().is_awake()) co_return Result<>{};
    CO_TRY(co_await sandbox.pause());
    ignore(co_await sandbox.checkpoint(false));  // If that fails, the machine has the files.
    co_return Result<>{};
  }
  const auto stopped = co_await sandbox.stop();
  if (sandbox.lifecycle().is_awake()) CO_TRY(stopped);
  co_return Result<>{};
}

}  // namespace

Async<> Terms::run_for_ever() {
  while (!context_.is_draining) {
    const std::int64_t now = unix_time_ms();
    next_ms_ = now + longest_nap_ms;
    for (const Handle& sandbox : sandboxes_.all()) {
      if (const std::int64_t due_ms = due_at(*sandbox, now); due_ms > now) {
        next_ms_ = std::min(next_ms_, due_ms);
      } else if (expiring_.insert(sandbox->record().id).second) {
        async::spawn(expire(sandbox));
      }
    }
    co_await async::sleep(Milliseconds(shortest_nap_ms));
    for (std::int64_t left = 0; (left = next_ms_ - unix_time_ms()) > 0 && left <= longest_nap_ms;)
      co_await sooner_.wait(Clock::now() + Milliseconds(left));
  }
}

void Terms::note(const store::Term& term) {
  if (!is_running(term) || term.ends_ms >= next_ms_) return;
  next_ms_ = term.ends_ms;
  sooner_.notify();
}

Async<> Terms::expire(Handle sandbox) {
  const store::SandboxRecord& record = sandbox->record();
  const Defer leave([&] { expiring_.erase(record.id); });
  const auto turn = co_await sandbox->changing_term_.lock();
  const std::int64_t now = unix_time_ms();
  if (due_at(*sandbox, now) > now || context_.is_draining) co_return note(record.term);
  const auto place = co_await places_.enter();
  if (!record.term.is_over) context_.journal.announce(record, "sandbox.expired");
  const Ending how = record.term.is_over ? Ending::pause : record.term.ending;
  if (const auto closed = co_await close(sandbox, how); !closed)
    log::warning("expiry_failed", {{"sandbox", record.name}, {"error", closed.error().message}});
}

Async<Result<>> Terms::save(Sandbox& sandbox, store::Term term) {
  CO_TRY(co_await context_.with_store([&](store::Store& store) {
    return context_.repository.freeing_transaction(
        [&] { return store.put_term(sandbox.record().key(), term); });
  }));
  sandbox.record_.term = term;
  note(term);
  co_return Result<>{};
}

Async<Result<>> Terms::begin(Handle sandbox, const Wake& wake) {
  const auto turn = co_await sandbox->changing_term_.lock();
  CO_TRY(check_exists(*sandbox));
  if (sandbox->state() != State::created) co_return Result<>{};
  CO_TRY(co_await wake());
  // A slow start is not taken out of the term. A quick one is not worth a write.
  const store::SandboxRecord& record = sandbox->record();
  const std::int64_t waking_ms = unix_time_ms() - record.created_ms;
  if (waking_ms * 100 > record.term.ends_ms - record.created_ms)
    co_return co_await save(*sandbox, {record.term.ends_ms + waking_ms, record.term.ending});
  note(record.term);
  co_return Result<>{};
}

Async<Result<>> Terms::move_end(Handle sandbox, std::int64_t ends_ms) {
  const auto turn = co_await sandbox->changing_term_.lock();
  CO_TRY(check_exists(*sandbox));
  const store::Term& term = sandbox->record().term;
  if (term.is_over) co_return fail(Errc::conflict, "the sandbox is paused; connect to it first");
  co_return co_await save(*sandbox, {ends_ms, term.ending});
}

Async<Result<bool>> Terms::extend(Handle sandbox, std::int64_t ends_ms, const Wake& wake) {
  const auto turn = co_await sandbox->changing_term_.lock();
  CO_TRY(check_exists(*sandbox));
  const store::Term before = sandbox->record().term;
  const std::int64_t began_ms = unix_time_ms();
  CO_TRY(co_await wake());
  const std::int64_t waking_ms = unix_time_ms() - began_ms;
  if (before.is_over || ends_ms > before.ends_ms)
    CO_TRY(co_await save(*sandbox, {ends_ms + waking_ms, before.ending}));
  co_return before.is_over;
}

Async<Result<bool>> Terms::end(Handle sandbox, Ending how) {
  const auto turn = co_await sandbox->changing_term_.lock();
  CO_TRY(check_exists(*sandbox));
  const bool was_running = !sandbox->record().term.is_over || sandbox->state() == State::running;
  if (was_running || how == Ending::remove) CO_TRY(co_await close(sandbox, how));
  co_return was_running;
}

// The row is written last, so after a crash the term either runs on or is ended again.
Async<Result<>> Terms::close(Handle sandbox, Ending how) {
  store::Term& term = sandbox->record_.term;
  const store::Term before = term;
  term = {std::min(term.ends_ms, unix_time_ms()), term.ending, true, how == Ending::remove};
  for (auto [entry, end] = to_cut_.equal_range(sandbox->record().id); entry != end; ++entry)
    entry->second();

  Result<> closed;
  if (how == Ending::remove) {
    const auto removed = co_await sandboxes_.remove(sandbox);
    if (!removed) closed = Failure(removed.error());
  } else {
    closed = co_await put_to_sleep(*sandbox, how);
    if (closed) closed = co_await save(*sandbox, term);
  }
  if (!closed) term = before;
  if (!closed && term.ends_ms > unix_time_ms()) note(term);
  co_return closed;
}

std::shared_ptr<void> Terms::on_end(const Sandbox& sandbox, std::function<void()> cut) {
  const auto entry = to_cut_.emplace(sandbox.record().id, std::move(cut));
  return {nullptr, [this, entry](void* /*nothing*/) { to_cut_.erase(entry); }};
}

}  // namespace berth::broker
