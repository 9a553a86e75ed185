#include "launcher/freezer.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

constexpr Milliseconds time_to_freeze = Seconds(20);

bool is_v1(const std::string& control) {
  return control.ends_with("/freezer.state");
}

std::string_view thawed(const std::string& control) {
  return is_v1(control) ? "THAWED" : "0";
}

bool has_settled(const std::string& control) {
  if (is_v1(control)) return read_file(AT_FDCWD, control) == "FROZEN\n";
  const std::string events = split_path(control).parent + "/cgroup.events";
  return read_file(AT_FDCWD, events).value_or("").contains("frozen 1");
}

}  // namespace

Result<> freeze(const std::string& control) {
  const auto deadline = Clock::now() + time_to_freeze;
  // On v1, asking again catches a process that was asleep in the kernel the first time.
  for (useconds_t pause = 50; Clock::now() < deadline; pause = std::min(pause * 2, 20'000U)) {
    TRY(write_setting(AT_FDCWD, control, is_v1(control) ? "FROZEN" : "1"));
    if (has_settled(control)) return {};
    ::usleep(pause);
  }
  TRY(thaw(control));
  return fail(Errc::conflict, "a process of the sandbox is stuck in the kernel; try again later");
}

Result<> freeze_briefly(const std::string& control) {
  static int file = -1;
  static std::string_view value;
  file = TRY(open_at(AT_FDCWD, control, O_WRONLY)).release();
  value = thawed(control);
  std::signal(SIGTERM, [](int /*signal*/) {
    ignore(::write(file, value.data(), value.size()));
    ::_exit(EXIT_FAILURE);
  });
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  return freeze(control);
}

Result<> thaw(const std::string& control) {
  return write_setting(AT_FDCWD, control, thawed(control));
}

bool is_frozen(const std::string& control) {
  const std::string state = read_file(AT_FDCWD, control).value_or("");
  return state.starts_with("FR") || state.starts_with('1');
}

}  // namespace berth::launcher
