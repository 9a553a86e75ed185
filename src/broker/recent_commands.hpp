#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "wire/messages.hpp"

namespace berth::broker {

// The newest commands of a sandbox that a caller waited for. The guest forgets those as they end,
// so this is what lets a person see afterwards what an agent did. It is not stored.
class RecentCommands {
 public:
  static constexpr std::size_t max_count = 32;
  static constexpr std::size_t max_command_bytes = 2 * kib;
  static constexpr std::size_t max_tail_bytes = 4 * kib;

  struct Entry {
    std::string id;
    std::string command;
    std::int64_t started_ms = 0;
    std::string tail;  // Of both streams, as they came.
    std::uint64_t output_bytes = 0;
    std::optional<wire::Outcome> outcome;

    void append(std::string_view bytes);
  };

  // The command counts as awaited for as long as the result is held.
  std::shared_ptr<Entry> add(std::string id, std::string_view command, std::int64_t now_ms);

  // Oldest first.
  [[nodiscard]] const std::vector<std::shared_ptr<Entry>>& entries() const { return entries_; }
  static bool is_awaited(const std::shared_ptr<Entry>& entry) { return entry.use_count() > 1; }

 private:
  std::vector<std::shared_ptr<Entry>> entries_;
};

}  // namespace berth::broker
