#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/fd.hpp"
#include "guest/options.hpp"
#include "wire/messages.hpp"

namespace berth::guest {

// Each task is carried out by a helper, a child of the guest: a command's supervisor, or a file
// job's worker. Whatever can block or run out of memory happens there, never in the guest.
struct Helper {
  pid_t pid = 0;
  UniqueFd control;  // Reports come this way.
  UniqueFd input;    // None if the task's input is closed.
  std::array<UniqueFd, 2> outputs;
  bool terminal = false;
  std::function<void(UniqueFd control)> on_free;  // For a helper that reports `stays`.
};

// The task's ends of those descriptors.
struct HelperEnds {
  UniqueFd control;
  std::array<UniqueFd, 3> stdio;
};

struct Report {
  std::optional<wire::Started> started;
  std::optional<Error> error;  // Before `started`, why the task did not; after, why it failed.
  std::optional<std::int32_t> wait_status;
  bool leaves_processes = false;
  bool stays = false;  // It is done with the task, and waits for another.
};

// A helper's control socket, once it has called `keep_helper_fds`.
inline constexpr int control_fd = 3;

Result<HelperEnds> connect_with_pipes(Helper& helper, bool open_input);
Result<HelperEnds> connect_with_terminal(Helper& helper, wire::TerminalSize size);
Result<> resize_terminal(int terminal, wire::TerminalSize size);

// In a new helper: keeps only its own ends, as descriptors 0 to 3, those that lead into the
// workload's cgroups, and the state folder. Returns the options with their new numbers.
Options keep_helper_fds(HelperEnds& ends, Options options);

void send_report(const Report& report);
void report_start(wire::Started started = {});

// For when fork has just failed.
Failure cannot_fork();

}  // namespace berth::guest
