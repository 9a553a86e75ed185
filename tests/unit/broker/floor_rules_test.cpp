#include "broker/floor_rules.hpp"

#include <gtest/gtest.h>

namespace berth::broker {
namespace {

using Verdict = FloorRules::Verdict;
using enum Restraint;

constexpr std::uint64_t floor = 1000 * mib;

Writer pausable(std::string id, std::uint64_t size_mib) {
  return {std::move(id), true, size_mib * mib};
}

Writer unpausable(std::string id, std::uint64_t size_mib) {
  return {std::move(id), false, size_mib * mib};
}

class FloorRulesTest : public testing::Test {
 protected:
  Verdict survey(std::uint64_t free_mib, const std::vector<Writer>& writers) {
    EXPECT_TRUE(rules.wants_survey(free_mib * mib)) << "at " << free_mib;
    return rules.judge(free_mib * mib, writers);
  }

  FloorRules rules{floor};
};

TEST(DefaultFloor, IsAShareOfASmallDisk) {
  EXPECT_EQ(default_floor(500 * gib), gib);
  EXPECT_EQ(default_floor(100 * mib), 10 * mib);
}

TEST_F(FloorRulesTest, LooksMoreOftenAsTheHeadroomShrinks) {
  EXPECT_EQ(rules.time_to_next_look(100 * gib, true), Seconds(5));
  for (std::uint64_t free = 100 * mib; free < 100 * gib; free += free / 8) {
    const auto written = rules.time_to_next_look(free, true).count() * 4 * mib;
    EXPECT_LT(written + std::min(free, floor) / 2, free) << "a writer of 4 GiB/s, at " << free;
  }
  EXPECT_EQ(rules.time_to_next_look(0, true), Milliseconds(10));
  EXPECT_EQ(rules.time_to_next_look(0, false), Seconds(1));
}

TEST_F(FloorRulesTest, MeasuresOnlyNearTheFloorAndWhileSpaceFalls) {
  EXPECT_FALSE(rules.wants_survey(50 * floor));
  EXPECT_FALSE(rules.wants_survey(2 * floor));
  survey(1900, {});
  EXPECT_FALSE(rules.wants_survey(1800 * mib));
  survey(1010, {});
  survey(999, {});
  for (const int free : {999, 990, 995, 960}) EXPECT_FALSE(rules.wants_survey(free * mib));
  survey(900, {});
}

TEST_F(FloorRulesTest, RestrainsNobodyAboveTheFloor) {
  for (const int free : {1900, 1400, 1000}) {
    EXPECT_EQ(survey(free, {pausable("a", 2000 - free)}), Verdict{});
  }
}

TEST_F(FloorRulesTest, TakesTheWriterThatGrewAndNotTheLargest) {
  survey(1100, {pausable("large", 9000), pausable("fast", 0), pausable("slow", 0)});
  EXPECT_EQ(survey(990, {pausable("large", 9000), pausable("fast", 100), pausable("slow", 10)}),
            (Verdict{{"fast", pause}}));
  EXPECT_EQ(survey(900, {pausable("large", 9000), pausable("slow", 100)}),
            (Verdict{{"slow", pause}}));
}

TEST_F(FloorRulesTest, TakesWritersThatAreAlikeTogether) {
  survey(1100, {pausable("a", 0), unpausable("b", 0)});
  EXPECT_EQ(survey(990, {pausable("a", 60), unpausable("b", 50)}),
            (Verdict{{"a", pause}, {"b", end_commands}}));
}

TEST_F(FloorRulesTest, GoesBySizeOnlyIfSpaceKeepsFallingUnexplained) {
  std::vector writers{unpausable("local", 99), pausable("large", 50), pausable("small", 5),
                      Writer{"unmeasured", true}};
  survey(1100, writers);
  *writers.front().size += kib;
  EXPECT_EQ(survey(900, writers), Verdict{});
  std::uint64_t free = 900;
  for (const char* id : {"large", "small", "unmeasured"}) {
    EXPECT_EQ(survey(free -= 100, writers), (Verdict{{id, pause}}));
    writers.erase(writers.begin() + 1);
  }
  EXPECT_EQ(survey(100, writers), Verdict{});
}

TEST_F(FloorRulesTest, ForgetsAnUnexplainedFallOnceAboveTheFloor) {
  EXPECT_EQ(survey(900, {pausable("a", 5)}), Verdict{});
  EXPECT_FALSE(rules.wants_survey(1100 * mib));
  EXPECT_EQ(survey(900, {pausable("a", 5)}), Verdict{});
}

TEST_F(FloorRulesTest, BlamesNobodyElseForWhatWasWrittenBeforeThePauseTook) {
  survey(1100, {pausable("a", 0)});
  survey(990, {pausable("a", 110)});
  rules.note_restrained(700 * mib);
  EXPECT_FALSE(rules.wants_survey(700 * mib));
}

TEST_F(FloorRulesTest, PausesAWokenWriterAgainAndEndsItAsTheLastResort) {
  survey(1100, {pausable("a", 0)});
  EXPECT_EQ(survey(990, {pausable("a", 110)}), (Verdict{{"a", pause}}));
  EXPECT_EQ(survey(900, {pausable("a", 200)}), Verdict{});
  EXPECT_EQ(survey(800, {pausable("a", 300)}), (Verdict{{"a", pause}}));
  survey(400, {pausable("a", 700), pausable("new", 0)});
  EXPECT_EQ(survey(200, {pausable("a", 800), pausable("new", 100)}),
            (Verdict{{"a", end_commands}, {"new", pause}}));
}

TEST_F(FloorRulesTest, AWriterThatCannotBeMeasuredIsEndedAtLastToo) {
  const std::vector writers{Writer{"a", true}};
  survey(900, writers);
  EXPECT_EQ(survey(800, writers), (Verdict{{"a", pause}}));
  EXPECT_EQ(survey(400, writers), (Verdict{{"a", pause}}));
  EXPECT_EQ(survey(200, writers), (Verdict{{"a", end_commands}}));
}

TEST_F(FloorRulesTest, RecoversALittleAboveTheFloor) {
  EXPECT_TRUE(rules.is_below(floor - 1));
  EXPECT_FALSE(rules.is_below(floor));
  EXPECT_FALSE(rules.has_recovered(floor));
  EXPECT_TRUE(rules.has_recovered(1250 * mib));
}

}  // namespace
}  // namespace berth::broker
