#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <optional>

namespace berth::tree {

std::uint64_t nanoseconds(const timespec& time);

// The clock that the kernel stamps files with, in nanoseconds.
std::int64_t file_clock();

// The time on that clock from which a change to the file is sure to alter its ctime.
std::int64_t settles_at(const struct stat& status);

// A settled file, and an exact copy of it.
struct Move {
  std::uint64_t inode = 0;
  std::uint64_t changed_ns = 0;
  std::uint64_t copy_inode = 0;
  std::uint64_t copy_changed_ns = 0;
};

// Decides when a file's times can be trusted to show its next change. They cannot if it was last
// changed within the clock's current tick, or if it has a writer: one long write, or a store to a
// mapped page that is dirty already, leaves the times alone.
class Settling {
 public:
  Settling(int root, std::function<std::int64_t()> clock);

  // On tmpfs a mapped page that is read first can be written without a fault, and so without a
  // trace.
  [[nodiscard]] bool is_possible() const { return !is_in_memory_; }

  // Ask before looking at the open file's status. It is settled if `settles_at` is no later than
  // this.
  std::optional<std::int64_t> horizon_for(int file);

 private:
  std::function<std::int64_t()> clock_;
  bool is_in_memory_ = false;
  bool is_overlay_ = false;
  std::optional<std::int64_t> synced_at_;
};

}  // namespace berth::tree
