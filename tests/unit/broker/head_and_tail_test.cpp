#include "broker/head_and_tail.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace berth::broker {
namespace {

TEST(HeadAndTail, KeepsBothEndsHoweverTheStreamIsCut) {
  EXPECT_TRUE(rc::check([] {
    const auto text = rc::gen::container<std::string>(rc::gen::inRange('a', 'z'));
    const auto half = *rc::gen::inRange<std::size_t>(0, 200);
    HeadAndTail ends(2 * half);
    std::string all;
    for (const auto& piece : *rc::gen::container<std::vector<std::string>>(text)) {
      ends.append(piece);
      all += piece;
    }
    RC_ASSERT(ends.total() == all.size());
    RC_ASSERT(ends.truncated() == (all.size() > 2 * half));
    RC_ASSERT(ends.kept() ==
              (ends.truncated() ? all.substr(0, half) + all.substr(all.size() - half) : all));
  }));
}

TEST(HeadAndTail, LeavesNoHalfCharacterAtTheCut) {
  HeadAndTail ends(8);
  ends.append("€€€€€");
  EXPECT_EQ(ends.kept(), "€€");
}

}  // namespace
}  // namespace berth::broker
