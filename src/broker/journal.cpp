#include "broker/journal.hpp"

#include "base/log.hpp"
#include "broker/sandbox.hpp"

namespace berth::broker {
namespace {

constexpr Milliseconds delay_after_failure = Seconds(2);
constexpr std::size_t max_events = 100'000;
constexpr std::size_t decisions_of_a_sandbox = 1000;

}  // namespace

void Journal::note_change(const std::shared_ptr<Sandbox>& sandbox) {
  if (changed_.try_emplace(sandbox.get(), sandbox).second) waiting_.notify();
}

void Journal::announce(const store::SandboxRecord& sandbox, std::string type,
                       const json::Object& details) {
  announce({.owner = sandbox.owner,
            .type = std::move(type),
            .sandbox = sandbox.name,
            .sandbox_id = sandbox.id,
            .details = json::serialize(details)});
}

void Journal::announce(store::EventRecord event) {
  event.time_ms = unix_time_ms();
  if (events_.size() < max_events) events_.push_back(std::move(event));
  waiting_.notify();
}

void Journal::note_decision(const store::SandboxKey& sandbox,
                            const store::DecisionRecord& decision) {
  if (decisions_.size() >= max_events) return;
  const auto [entry, is_new] = decisions_.try_emplace(
      {sandbox.id, decision.host, decision.port, decision.verdict}, sandbox, decision);
  if (store::DecisionRecord& earlier = entry->second.second; !is_new) {
    earlier.count += decision.count;
    earlier.last_ms = decision.last_ms;
  }
  waiting_.notify();
}

bool Journal::is_empty() const {
  return changed_.empty() && events_.empty() && decisions_.empty();
}

Result<> Journal::write(const Decisions& decisions) {
  for (auto next = decisions.begin(); next != decisions.end();) {
    const auto& [sandbox, decision] = (next++)->second;
    TRY(store_.add(sandbox, decision));
    if (next != decisions.end() && next->second.first.id == sandbox.id) continue;
    TRY(store_.keep_newest_decisions(sandbox, decisions_of_a_sandbox));
  }
  return {};
}

Async<Result<>> Journal::flush() {
  const auto turn = co_await flushing_.lock();
  if (is_empty()) co_return Result<>{};
  auto changed = std::exchange(changed_, {});
  const auto events = std::exchange(events_, {});
  const auto decisions = std::exchange(decisions_, {});
  std::vector<std::pair<store::SandboxKey, lifecycle::Record>> records;
  records.reserve(changed.size());
  for (const auto& [address, sandbox] : changed) {
    records.emplace_back(sandbox->record().key(), sandbox->lifecycle().record());
  }

  std::int64_t last = last_written_;
  const auto written = co_await async::offload(async::Lane::database, [&] {
    return store_.catalog().transaction([&]() -> Result<> {
      for (const auto& [key, record] : records) TRY(store_.put(key, record));
      TRY(write(decisions));
      for (const store::EventRecord& event : events) last = TRY(store_.append(event));
      return events.empty() ? Result<>{} : store_.erase_events_up_to(last - max_events);
    });
  });
  if (written) {
    last_written_ = last;
    written_.notify();
  } else {
    changed_.merge(changed);
    decisions_.insert(decisions.begin(), decisions.end());
    events_.insert(events_.begin(), events.begin(), events.end());
  }
  co_return written;
}

Async<> Journal::flush_for_ever(Milliseconds delay) {
  for (bool was_failing = false;;) {
    co_await waiting_.until([this] { return !is_empty(); });
    co_await async::sleep(was_failing ? std::max(delay, delay_after_failure) : delay);
    const auto flushed = co_await flush();
    if (!flushed && !was_failing)
      log::error("journal_failed", {{"error", flushed.error().message}});
    was_failing = !flushed;
  }
}

Async<> Journal::await_event_after(std::int64_t number, Clock::time_point deadline) {
  if (last_written_ <= number) co_await written_.wait(deadline);
}

}  // namespace berth::broker
