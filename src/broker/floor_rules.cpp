#include "broker/floor_rules.hpp"

#include <algorithm>

namespace berth::broker {
namespace {

constexpr std::uint64_t fastest_bytes_per_ms = 4 * mib;
constexpr Milliseconds shortest_wait{10};
constexpr Milliseconds shortest_wait_at_rest = Seconds(1);
constexpr Milliseconds longest_wait = Seconds(5);
constexpr std::uint64_t negligible_bytes = 64 * kib;

std::uint64_t excess(std::uint64_t value, std::uint64_t over) {
  return value - std::min(value, over);
}

}  // namespace

std::uint64_t default_floor(std::uint64_t disk_size) {
  return std::min<std::uint64_t>(gib, disk_size / 10);
}

Milliseconds FloorRules::time_to_next_look(std::uint64_t free, bool is_any_running) const {
  const std::uint64_t may_go_unseen = excess(free, floor_) + (std::min(free, floor_) / 16);
  return std::clamp(Milliseconds(may_go_unseen / fastest_bytes_per_ms),
                    is_any_running ? shortest_wait : shortest_wait_at_rest, longest_wait);
}

bool FloorRules::wants_survey(std::uint64_t free) {
  if (!is_below(free)) was_unexplained_ = false;
  if (has_recovered(free)) paused_.clear();
  if (free / 3 >= floor_) peak_.reset();
  if (free / 2 >= floor_) return false;
  if (!peak_) return true;

  peak_ = std::max(*peak_, free);
  const std::uint64_t fall = *peak_ - free;
  if (!is_below(free)) return fall >= free / 4;
  return fall >= negligible_bytes && (fall >= free / 16 || !is_below(*peak_));
}

std::uint64_t FloorRules::growth_of(const Writer& writer) const {
  const auto before = sizes_.find(writer.id);
  return writer.size && before != sizes_.end() ? excess(*writer.size, before->second) : 0;
}

// Each call wakes a paused writer, which would get all of the disk a piece at a time.
Restraint FloorRules::restraint_for(const Writer& writer, std::uint64_t free) const {
  const bool is_last_resort = paused_.contains(writer.id) && free < floor_ / 4;
  return writer.can_pause && !is_last_resort ? Restraint::pause : Restraint::end_commands;
}

// This is a guess, so it begins with a pause, which is undone by itself.
FloorRules::Verdict FloorRules::by_size(std::uint64_t free, std::span<const Writer> writers) const {
  const Writer* largest = nullptr;
  for (const Writer& writer : writers) {
    if (writer.can_pause && (largest == nullptr || writer.size > largest->size)) largest = &writer;
  }
  if (largest == nullptr) return {};
  return {{largest->id, restraint_for(*largest, free)}};
}

// With many alike, taking one at a time would let the others fill the disk.
FloorRules::Verdict FloorRules::by_growth(std::uint64_t free,
                                          std::span<const Writer> writers) const {
  std::uint64_t total = 0;
  std::uint64_t most = 0;
  for (const Writer& writer : writers) {
    total += growth_of(writer);
    most = std::max(most, growth_of(writer));
  }
  if (total == 0 || total < excess(*peak_, free) / 4) return {};

  Verdict verdict;
  for (const Writer& writer : writers) {
    if (growth_of(writer) <= most / 2) continue;
    verdict[writer.id] = restraint_for(writer, free);
  }
  return verdict;
}

FloorRules::Verdict FloorRules::judge(std::uint64_t free, std::span<const Writer> writers) {
  Verdict verdict;
  if (is_below(free) && peak_) verdict = by_growth(free, writers);
  // One survey may only lack an earlier size, or follow a single large write by the host.
  const bool is_unexplained = is_below(free) && verdict.empty() && !writers.empty();
  if (is_unexplained && was_unexplained_) verdict = by_size(free, writers);
  was_unexplained_ = is_unexplained;

  peak_ = free;
  sizes_.clear();
  for (const Writer& writer : writers) {
    if (writer.size && !verdict.contains(writer.id)) sizes_[writer.id] = *writer.size;
  }
  for (const auto& [id, how] : verdict) {
    if (how == Restraint::pause) paused_.insert(id);
  }
  return verdict;
}

}  // namespace berth::broker
