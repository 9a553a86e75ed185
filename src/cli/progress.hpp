#pragma once

#include <cstdint>
#include <optional>

#include "base/units.hpp"

namespace berth::cli {

// A line on standard error, if that is a terminal, once a copy has taken a second. It is erased at
// the end.
class Progress {
 public:
  Progress(std::optional<std::uint64_t> total, bool wanted);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance(std::uint64_t bytes);

 private:
  std::optional<std::uint64_t> total_;
  bool enabled_;
  bool shown_ = false;
  std::uint64_t done_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_update_ = start_ + Seconds(1);
};

}  // namespace berth::cli
