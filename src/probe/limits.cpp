#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <new>

#include "base/units.hpp"
#include "probe/probe.hpp"

namespace berth::probe {
namespace {

// Starts up to `most` children that do `work` and exit. Returns how many.
template <typename Work>
std::uint64_t start_children(std::uint64_t most, Work work) {
  for (std::uint64_t count = 0; count < most; ++count) {
    const pid_t pid = ::fork();
    if (pid < 0) return count;
    if (pid > 0) continue;
    work();
    ::_exit(0);
  }
  return most;
}

void await_children() {
  while (TEMP_FAILURE_RETRY(::wait(nullptr)) > 0) {
  }
}

void* map(std::size_t size, int sharing) {
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  return memory == MAP_FAILED ? nullptr : memory;
}

std::uint64_t milliseconds_in(const timeval& time) {
  return (time.tv_sec * 1000) + (time.tv_usec / 1000);
}

}  // namespace

// A child takes the memory, so that the kernel kills it, and its parent lives to tell.
Result<std::uint64_t> take_memory(std::uint64_t most) {
  using Counter = std::atomic<std::uint64_t>;
  void* shared = map(sizeof(Counter), MAP_SHARED);
  if (shared == nullptr) return fail_errno("map a page");
  Counter& taken = *new (shared) Counter(0);
  const auto started = start_children(1, [&] {
    for (; taken < most; ++taken) {
      void* piece = map(mib, MAP_PRIVATE);
      if (piece == nullptr) return;
      std::memset(piece, 1, mib);
    }
  });
  if (started == 0) return fail_errno("start a process");
  await_children();
  return taken.load();
}

Result<std::uint64_t> take_processes(std::uint64_t most) {
  Pipe leash = TRY(make_pipe());
  const auto started = start_children(most, [&] {
    leash.write.reset();
    char byte = 0;
    ignore(::read(leash.read.get(), &byte, 1));
  });
  leash.write.reset();
  await_children();
  return started;
}

Result<Spin> spin(std::uint64_t wall_ms) {
  constexpr std::uint64_t spinners = 2;
  const auto began = Clock::now();
  const auto started = start_children(spinners, [end = began + Milliseconds(wall_ms)] {
    while (Clock::now() < end) {
    }
  });
  if (started < spinners) return fail_errno("start a process");
  await_children();
  rusage used{};
  TRY(check(::getrusage(RUSAGE_CHILDREN, &used), "measure CPU time"));
  const auto elapsed = std::chrono::duration_cast<Milliseconds>(Clock::now() - began);
  return Spin{.cpu_ms = milliseconds_in(used.ru_utime) + milliseconds_in(used.ru_stime),
              .wall_ms = static_cast<std::uint64_t>(elapsed.count())};
}

}  // namespace berth::probe
