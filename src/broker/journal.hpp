#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "async/event.hpp"
#include "json/json.hpp"
#include "store/store.hpp"

namespace berth::broker {

class Sandbox;

// What is written to the database a moment after it happens, in one transaction for all, so that no
// call waits for it: events, egress decisions, and those changes to a sandbox's lifecycle that a
// crash may lose.
class Journal {
 public:
  explicit Journal(store::Store& store) : store_(store) {}

  void note_change(const std::shared_ptr<Sandbox>& sandbox);
  void announce(const store::SandboxRecord& sandbox, std::string type,
                const json::Object& details = {});
  void announce(store::EventRecord event);
  void note_decision(const store::SandboxKey& sandbox, const store::DecisionRecord& decision);

  // Writes all that is waiting. On failure it stays, for the next try.
  Async<Result<>> flush();
  Async<> flush_for_ever(Milliseconds delay);

  // Returns when there may be more events in the database than `number`.
  Async<> await_event_after(std::int64_t number, Clock::time_point deadline);
  void interrupt_readers() { written_.notify(); }

 private:
  using DecisionKey = std::tuple<std::string, std::string, std::int64_t, std::string>;
  using Decisions = std::map<DecisionKey, std::pair<store::SandboxKey, store::DecisionRecord>>;

  [[nodiscard]] bool is_empty() const;
  Result<> write(const Decisions& decisions);

  store::Store& store_;
  Decisions decisions_;  // By sandbox's id, host, port and verdict.
  std::map<const Sandbox*, std::shared_ptr<Sandbox>> changed_;
  std::vector<store::EventRecord> events_;
  std::int64_t last_written_ = 0;
  async::Event waiting_;
  async::Event written_;
  async::Mutex flushing_;
};

}  // namespace berth::broker
