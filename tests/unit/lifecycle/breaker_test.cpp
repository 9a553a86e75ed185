#include "lifecycle/breaker.hpp"

#include <gtest/gtest.h>

#include "support/results.hpp"

namespace berth::lifecycle {
namespace {

using berth::test::fails;
using berth::test::succeeds;

constexpr Time pause = 30'000;

Breaker after_failures(Errc code, int sandboxes, int count = Breaker::failures_to_open) {
  Breaker breaker(pause);
  for (int index = 0; index < count; ++index) {
    breaker.note(std::to_string(index % sandboxes), fail(code, "no such template"), 0);
  }
  return breaker;
}

TEST(Breaker, OpensAfterRepeatedPermanentErrorsAndNamesTheLast) {
  EXPECT_TRUE(
      succeeds(after_failures(Errc::forbidden, 2, Breaker::failures_to_open - 1).admit("new", 0)));
  EXPECT_TRUE(succeeds(after_failures(Errc::unavailable, 2).admit("new", 0)));
  EXPECT_TRUE(succeeds(after_failures(Errc::invalid_request, 2).admit("new", 0)));
  EXPECT_TRUE(fails(after_failures(Errc::forbidden, 2).admit("new", 0), Errc::unavailable,
                    "no such template"));
}

TEST(Breaker, OneBrokenSandboxShutsOutOnlyItself) {
  Breaker breaker = after_failures(Errc::internal, 1);
  EXPECT_TRUE(fails(breaker.admit("0", 0), Errc::unavailable));
  EXPECT_TRUE(succeeds(breaker.admit("other", 0)));
}

TEST(Breaker, LetsOneTrialThroughAfterThePauseAndClosesOnSuccess) {
  Breaker breaker = after_failures(Errc::internal, 2);
  EXPECT_TRUE(fails(breaker.admit("a", pause - 1), Errc::unavailable));
  EXPECT_TRUE(succeeds(breaker.admit("a", pause)));
  EXPECT_TRUE(fails(breaker.admit("b", pause), Errc::unavailable));
  breaker.note("a", {}, pause);
  EXPECT_TRUE(succeeds(breaker.admit("b", pause)));
}

}  // namespace
}  // namespace berth::lifecycle
