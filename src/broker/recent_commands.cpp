#include "broker/recent_commands.hpp"

#include <algorithm>

namespace berth::broker {

void RecentCommands::Entry::append(std::string_view bytes) {
  output_bytes += bytes.size();
  bytes.remove_prefix(bytes.size() - std::min(bytes.size(), max_tail_bytes));
  tail.erase(0, tail.size() - std::min(tail.size(), max_tail_bytes - bytes.size()));
  tail += bytes;
}

std::shared_ptr<RecentCommands::Entry> RecentCommands::add(std::string id, std::string_view command,
                                                           std::int64_t now_ms) {
  if (entries_.size() == max_count) {
    // One that still runs is the more likely to be asked about.
    const auto ended = std::ranges::find_if_not(entries_, is_awaited);
    entries_.erase(ended != entries_.end() ? ended : entries_.begin());
  }
  return entries_.emplace_back(std::make_shared<Entry>(
      std::move(id), std::string(command.substr(0, max_command_bytes)), now_ms));
}

}  // namespace berth::broker
