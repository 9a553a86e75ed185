#include "launcher/bpf.hpp"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <functional>

#include <gtest/gtest.h>
#include <seccomp.h>

namespace berth::launcher::bpf {
namespace {

constexpr int first_unused_call = 2000;

Code refuse(int error_number) {
  return verdict(SECCOMP_RET_ERRNO | error_number);
}

int error_of(int call, std::uint64_t first = 0, std::uint64_t second = 0) {
  return ::syscall(call, first, second) < 0 ? errno : 0;
}

// The kernel runs the program, so this is for a death test's child.
[[noreturn]] void exit_under(const std::map<int, Code>& cases, const std::function<bool()>& holds,
                             std::uint32_t architecture = ::seccomp_arch_native()) {
  auto program = by_call(architecture, cases, verdict(SECCOMP_RET_ALLOW)).instructions;
  const sock_fprog filter{static_cast<unsigned short>(program.size()), program.data()};
  const bool is_loaded = ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
                         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
  ::_exit(is_loaded && holds() ? EXIT_SUCCESS : EXIT_FAILURE);
}

TEST(Bpf, EachCallFindsItsCaseThoughAJumpPassesOver255Instructions) {
  // Runs of two, with a gap after each.
  const auto expected = [](int offset) { return offset % 3 == 2 ? ENOSYS : 100 + (offset / 3); };
  constexpr int count = 900;
  std::map<int, Code> cases;
  for (int offset = 0; offset < count; ++offset) {
    if (expected(offset) != ENOSYS) cases[first_unused_call + offset] = refuse(expected(offset));
  }
  const auto all_hold = [&] {
    for (int offset = 0; offset < count; ++offset) {
      if (error_of(first_unused_call + offset) != expected(offset)) return false;
    }
    return error_of(first_unused_call - 1) == ENOSYS && error_of(SYS_getpid) == 0;
  };
  EXPECT_EXIT(exit_under(cases, all_hold), testing::ExitedWithCode(0), "");
}

TEST(Bpf, AnArgumentsHighHalfChangesNothing) {
  const Code rule = load_argument(1) + if_equal(1, refuse(EPERM)) +
                    if_any_bit(0b110, refuse(EACCES)) + refuse(EINVAL);
  const auto all_hold = [] {
    const auto error_for = [](std::uint64_t value) {
      return error_of(first_unused_call, 1, value);
    };
    return error_for(1) == EPERM && error_for(0x1'0000'0001) == EPERM && error_for(4) == EACCES &&
           error_for(9) == EINVAL && error_for(0x2'0000'0000) == EINVAL;
  };
  EXPECT_EXIT(exit_under({{first_unused_call, rule}}, all_hold), testing::ExitedWithCode(0), "");
}

TEST(Bpf, AnotherArchitecturesCallIsFatal) {
  const auto calls = [] { return error_of(SYS_getpid) == 0; };
  EXPECT_EXIT(exit_under({}, calls), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(exit_under({}, calls, SCMP_ARCH_PPC), testing::KilledBySignal(SIGSYS), "");
}

}  // namespace
}  // namespace berth::launcher::bpf
