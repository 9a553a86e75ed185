#include "base/signals.hpp"

#include <csignal>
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
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace berth
