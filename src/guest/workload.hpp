#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/accounts.hpp"
#include "guest/options.hpp"

// How a child of the guest becomes part of the workload: under the sandbox's limits, as the
// sandbox's user, with none of the guest's privileges.
namespace berth::guest {

// Who `user` is, if the sandbox allows them. Reads /etc/passwd, so call it in a child.
Result<Account> admit_user(const Options& options, const std::string& user);

// Calls `fork`. Where the workload has no memory cgroup of its own, the child is marked for the
// kernel to kill before the guest.
pid_t fork_helper(const Options& options, const std::function<pid_t()>& fork);

// Like fork, but with cgroup v2 the child is born under the limits. Moving it there afterwards
// would take a lock that costs milliseconds.
pid_t fork_workload(const Options& options) noexcept;

// These do not allocate, so they may follow a vfork. Each sets errno and returns false on failure.
[[nodiscard]] bool enter_limits(const Options& options) noexcept;
[[nodiscard]] bool become_user(const Options& options, const Account& account) noexcept;

// Root's powers, while new files become the account's.
[[nodiscard]] bool become_root_for(const Options& options, const Account& account) noexcept;

// The kernel counts the processes that it kills for exceeding the sandbox's memory, and does not
// say which they were. Each count explains one death by SIGKILL.
class OomLedger {
 public:
  explicit OomLedger(const Options& options) : events_(options.oom_fd) {}

  [[nodiscard]] std::uint64_t count() const;

  // Whether there has been a kill since `count_at_start` that nothing else has claimed.
  bool claim(std::uint64_t count_at_start);

 private:
  int events_;
  std::uint64_t claimed_ = 0;
};

}  // namespace berth::guest
