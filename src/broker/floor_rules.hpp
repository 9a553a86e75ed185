#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "base/units.hpp"
#include "broker/restraint.hpp"

namespace berth::broker {

// 1 GiB, or a tenth of a smaller disk.
std::uint64_t default_floor(std::uint64_t disk_size);

// A running sandbox that has a command or a file call at work.
struct Writer {
  std::string id;
  bool can_pause = false;
  std::optional<std::uint64_t> size;  // Nothing if it could not be measured in time.
};

// When to look at the disk, when to measure sandboxes, and which of them to restrain. It does no
// I/O and reads no clock. `free` is always the bytes that are free now.
class FloorRules {
 public:
  using Verdict = std::map<std::string, Restraint>;

  explicit FloorRules(std::uint64_t floor) : floor_(floor) {}

  [[nodiscard]] bool is_below(std::uint64_t free) const { return free < floor_; }
  // A little above the floor, so that a writer is not thawed only to be frozen again at once.
  [[nodiscard]] bool has_recovered(std::uint64_t free) const { return free >= floor_ + floor_ / 4; }

  [[nodiscard]] Milliseconds time_to_next_look(std::uint64_t free, bool is_any_running) const;

  // Notes one look, and says whether to measure the writers. That is costly, so it takes a disk
  // that is near the floor and has lost space since the last time.
  bool wants_survey(std::uint64_t free);

  Verdict judge(std::uint64_t free, std::span<const Writer> writers);

  // What was written while the verdict was being carried out is held against nobody else.
  void note_restrained(std::uint64_t free) { peak_ = free; }

 private:
  [[nodiscard]] std::uint64_t growth_of(const Writer& writer) const;
  [[nodiscard]] Restraint restraint_for(const Writer& writer, std::uint64_t free) const;
  [[nodiscard]] Verdict by_size(std::uint64_t free, std::span<const Writer> writers) const;
  [[nodiscard]] Verdict by_growth(std::uint64_t free, std::span<const Writer> writers) const;

  std::uint64_t floor_;
  std::optional<std::uint64_t> peak_;  // The most that has been free since the last survey.
  std::map<std::string, std::uint64_t> sizes_;  // At that survey.
  bool was_unexplained_ = false;
  std::set<std::string> paused_;  // Since the disk last recovered.
};

}  // namespace berth::broker
