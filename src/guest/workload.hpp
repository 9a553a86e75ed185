#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/accounts.hpp"
#include "guest/options.hpp"

// How a child of the guest becomes part of the workload: under the sandbox's limits, as the
// sandbox's user, with none of the guest's privileges.
namespace berth::guest {

// Who `user` is, if the sandbox allows them. Reads /etc/passwd, so call it in a child.
Result<Account> admit_user(const Options& options, const std::string& user);

// Like fork, but with cgroup v2 the child is born under the limits. Moving it there afterwards
// would take a lock that costs milliseconds.
pid_t fork_workload(const Options& options) noexcept;

// These do not allocate, so they may follow a vfork. Each sets errno and returns false on failure.
[[nodiscard]] bool enter_limits(const Options& options) noexcept;
[[nodiscard]] bool become_user(const Options& options, const Account& account) noexcept;

// How many processes the kernel has killed for exceeding the sandbox's memory.
std::uint64_t out_of_memory_kills(const Options& options);

}  // namespace berth::guest
