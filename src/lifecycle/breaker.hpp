#pragma once

#include <optional>
#include <string>

#include "base/error.hpp"
#include "lifecycle/record.hpp"

namespace berth::lifecycle {

// Stops asking a provider for machines of one image while it keeps failing for good. After a pause
// one start is let through as a trial, and its success closes the breaker.
class Breaker {
 public:
  static constexpr int failures_to_open = 5;

  explicit Breaker(Time pause) : pause_(pause) {}

  Result<> admit(const std::string& sandbox, Time now);

  // Transient errors, and those that the request is to blame for, count neither way.
  void note(const std::string& sandbox, const Result<>& start, Time now);

  [[nodiscard]] bool is_open() const { return failures_ >= failures_to_open; }

 private:
  Time pause_;
  int failures_ = 0;
  Time next_trial_ = 0;
  std::string last_error_;
  std::optional<std::string> only_sandbox_;  // If just one has failed, the others are let through.
};

}  // namespace berth::lifecycle
