#include "cli/exit.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/signals.hpp"

namespace berth::cli {

void die_of(int signal) {
  ::prctl(PR_SET_DUMPABLE, 0);  // SIGQUIT asked for the command's core, not for this one.
  reset_signals();
  std::raise(signal);
  ::_exit(128 + signal);  // The first process of a container is immune.
}

}  // namespace berth::cli
