#include "store/store.hpp"

namespace berth::store {

Result<std::int64_t> Store::append(const EventRecord& event) {
  std::int64_t number = 0;
  TRY(database_.run(
      "INSERT INTO events VALUES (NULL,?,?,?,?,?,?) RETURNING number",
      {event.owner, event.time_ms, event.type, event.sandbox, event.sandbox_id, event.details},
      [&](Row& row) { number = row.integer().value_or(0); }));
  return number;
}

Result<std::vector<EventRecord>> Store::events(const std::optional<std::string>& owner,
                                               std::int64_t after, std::size_t limit) {
  std::vector<EventRecord> found;
  TRY(database_.run(R"(
    SELECT number, owner, time_ms, type, sandbox, sandbox_id, details FROM events
    WHERE number > ? AND (owner = coalesce(?, nullif(owner, '')) OR type = 'broker.started')
    ORDER BY number LIMIT ?)",
                    {after, or_null(owner), static_cast<std::int64_t>(limit)}, [&](Row& row) {
                      found.push_back({row.integer().value_or(0), row.text(),
                                       row.integer().value_or(0), row.text(), row.text(),
                                       row.text(), row.text()});
                    }));
  return found;
}

Result<EventRange> Store::event_range() {
  EventRange range;
  TRY(database_.run(
      "SELECT (SELECT min(number) FROM events), (SELECT max(number) FROM events)", {},
      [&](Row& row) { range = {row.integer().value_or(0), row.integer().value_or(0)}; }));
  return range;
}

Result<> Store::erase_events_up_to(std::int64_t number) {
  return database_.run("DELETE FROM events WHERE number <= ?", {number});
}

}  // namespace berth::store
