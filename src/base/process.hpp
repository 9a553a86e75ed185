#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/fd.hpp"
#include "base/units.hpp"

namespace berth {

// Differs each time the host starts.
const std::string& boot_id();

// Names one process for good; a pid alone is used again.
struct ProcessIdentity {
  std::int32_t pid = 0;
  std::uint64_t start_ticks = 0;
  std::string boot_id;
};

struct ProcessStatus {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t session = 0;
  char state = '?';
  std::uint64_t start_ticks = 0;
  std::uint64_t cpu_ticks = 0;  // With those of the children that it has waited for.
  std::uint64_t resident_pages = 0;
};

// Nothing if there is no such process.
std::optional<ProcessStatus> process_status(pid_t pid);
Result<ProcessIdentity> identify(pid_t pid);
bool is_running(const ProcessIdentity& identity);

// Holds a process, so that a signal cannot reach another that got its pid.
class PidFd {
 public:
  static Result<PidFd> open(pid_t pid);

  // Nothing if that process has ended.
  static std::optional<PidFd> reattach(const ProcessIdentity& identity);

  // Succeeds if the process has ended already.
  Result<> signal(int number) const;

  // Whether it ended within `patience`. Blocks.
  [[nodiscard]] bool wait(Milliseconds patience) const;

 private:
  explicit PidFd(UniqueFd fd) : fd_(std::move(fd)) {}

  UniqueFd fd_;
};

// A null-terminated array that points into `strings`, for execve.
std::vector<char*> c_strings(std::span<const std::string> strings);

// Starts argv[0] in a session of its own, with default signals, exactly this environment, and only
// `fds`, as descriptors 0, 1, 2 and so on. Safe in a process that has threads.
Result<pid_t> spawn(std::span<const std::string> argv, std::span<const std::string> environment,
                    std::span<const int> fds);

// Waits for a child to end, and returns its wait status.
Result<int> wait_for_child(pid_t pid);

}  // namespace berth
