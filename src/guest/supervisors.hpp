#pragma once

#include "guest/helper.hpp"

namespace berth::guest {

// Finds each command a supervisor. A fork costs about as much as a short command does, so one that
// is free is kept for the next.
class Supervisors {
 public:
  explicit Supervisors(const Options& options) : options_(options) {}

  // Forks one ahead of the first command.
  void prepare();
  Result<Helper> start(const wire::StartCommand& command);

  // A child of the guest has ended or stopped.
  void on_child_changed(pid_t pid, int wait_status);

 private:
  Result<> fork(Helper& helper, HelperEnds& ends, const wire::StartCommand* command);
  bool hand_over(Helper& helper, const HelperEnds& ends, const wire::StartCommand& command);
  void keep(pid_t pid, UniqueFd control);

  const Options& options_;
  pid_t free_pid_ = 0;
  UniqueFd free_control_;
};

}  // namespace berth::guest
