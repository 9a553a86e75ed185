#include "cli/terminal.hpp"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>

namespace berth::cli {
namespace {

termios original_mode;  // Global, for the signal handler.

void restore_mode() {
  ::tcsetattr(STDIN_FILENO, TCSANOW, &original_mode);
}

void restore_mode_and_die(int signal) {
  restore_mode();
  std::raise(signal);
}

void guard_against_fatal_signals() {
  for (const int signal : {SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP, SIGUSR1,
                           SIGUSR2, SIGXCPU, SIGXFSZ}) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = restore_mode_and_die;
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    ::sigaction(signal, &action, nullptr);
  }
}

}  // namespace

TerminalSize terminal_size() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    winsize size{};
    if (::ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0) {
      return {size.ws_row, size.ws_col};
    }
  }
  return {};
}

RawMode::RawMode() {
  if (::tcgetattr(STDIN_FILENO, &original_mode) != 0) return;
  guard_against_fatal_signals();
  termios raw = original_mode;
  ::cfmakeraw(&raw);
  entered_ = ::tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

RawMode::~RawMode() {
  if (entered_) restore_mode();
}

}  // namespace berth::cli
