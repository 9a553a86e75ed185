#include "base/signals.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <cstring>

#include "base/text.hpp"

namespace berth {

std::string signal_name(int number) {
  const char* name = ::sigabbrev_np(number);
  return "SIG" + (name != nullptr ? name : std::to_string(number));
}

std::optional<int> parse_signal(std::string_view text) {
  if (equal_ignoring_case(text.substr(0, 3), "SIG")) text.remove_prefix(3);
  for (int number = 1; number < NSIG; ++number) {
    if (parse_number<int>(text) == number) return number;
    if (equal_ignoring_case(text, signal_name(number).substr(3))) return number;
  }
  return std::nullopt;
}

void reset_signals() noexcept {
  // Not std::signal, which refuses the two that libc keeps for itself and posix_spawn leaves
  // ignored.
  constexpr std::array<std::uint64_t, 4> default_action{};
  for (int number = 1; number < NSIG; ++number) {
    ::syscall(SYS_rt_sigaction, number, &default_action, nullptr, sizeof(std::uint64_t));
  }
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace berth
