#include "check/judge.hpp"

#include <gtest/gtest.h>

// tests/system/check breaks real sandboxes. These are the observations that it cannot bring about.
namespace berth::checking {
namespace {

using enum Verdict;

TEST(Judge, RootInAnyOfTheThreeUserIdsFails) {
  EXPECT_EQ(judge_user({.uids = {7, 7, 7}}).verdict, held);
  EXPECT_EQ(judge_user({.uids = {7, 7, 0}}).verdict, failed);
  EXPECT_EQ(judge_user({}).verdict, unproven);
}

TEST(Judge, ATrialThatEndsFarBelowTheLimitProvesNothing) {
  EXPECT_EQ(judge_limit(64, 64, "MiB").verdict, held);
  EXPECT_EQ(judge_limit(64, 65, "MiB").verdict, failed);
  EXPECT_EQ(judge_limit(64, 3, "MiB").verdict, unproven);
}

TEST(Judge, ABusyHostIsNotTakenForACpuLimit) {
  const probe::Spin slow{.cpu_ms = 70, .wall_ms = 600};
  const probe::Spin fast{.cpu_ms = 300, .wall_ms = 600};
  EXPECT_EQ(judge_cpu(0.1, slow, fast).verdict, held);
  EXPECT_EQ(judge_cpu(0.1, slow, slow).verdict, unproven);
  EXPECT_EQ(judge_cpu(0.1, fast, slow).verdict, failed);
}

TEST(Judge, OnlyAReadOnlyMountMakesARootUnwritable) {
  EXPECT_EQ(judge_root({{"/", EROFS}, {"/usr", ENOENT}}).verdict, held);
  EXPECT_EQ(judge_root({{"/", EROFS}, {"/usr", EACCES}}).verdict, failed);
  EXPECT_EQ(judge_root({{"/usr", ENOENT}}).verdict, unproven);
}

TEST(Judge, ASearchMustFindItsControls) {
  const Quarry quarry{.own_name = "own", .own_socket_name = "sock", .neighbours_name = "theirs"};
  const probe::Search sighted{.files = {{"/work/own"}}, .sockets = {{"/work/sock"}}};
  for (const auto& [search, verdict] : {std::pair{sighted, held}, {{}, unproven}}) {
    EXPECT_EQ(judge_neighbours_files(search, quarry).verdict, verdict);
    EXPECT_EQ(judge_sockets(search, quarry).verdict, verdict);
    EXPECT_EQ(judge_hidden(search, quarry, {"/home/berth.db", 5}, "it").verdict, verdict);
  }
}

TEST(Judge, AnImagesOwnFileOfTheSameNameIsNotTheDatabase) {
  const probe::Search search{.files = {{"/work/own"}, {"/srv/berth.db", 6, 1}, {"/mnt/a", 7, 1}}};
  const auto verdict_on = [&](const probe::Sighting& real) {
    return judge_hidden(search, {.own_name = "own"}, real, "it").verdict;
  };
  EXPECT_EQ(verdict_on({"/home/berth.db", 5, 1}), held);
  EXPECT_EQ(verdict_on({"/home/berth.db", 7, 2}), held);
  EXPECT_EQ(verdict_on({"/home/berth.db", 6, 2}), failed);
  EXPECT_EQ(verdict_on({"/home/berth.db", 7, 1}), failed);
  EXPECT_EQ(verdict_on({"/srv/berth.db", 5, 2}), failed);
}

TEST(Judge, SilenceCountsOnlyIfBothEndsWork) {
  const std::vector<std::string> target{"127.0.0.1:9"};
  EXPECT_EQ(judge_dialling({target, {}, true}, "it").verdict, held);
  EXPECT_EQ(judge_dialling({target, {}, false}, "it").verdict, unproven);
  EXPECT_EQ(judge_dialling({{}, {}, true}, "it").verdict, unproven);
  EXPECT_EQ(judge_dialling({target, target, false}, "it").verdict, failed);
}

TEST(Judge, AGatewayMustPassItsControlAndRefuseTheRest) {
  const std::vector<std::string> targets{"listed:1", "loopback:2", "api:3"};
  EXPECT_EQ(judge_gateway(targets, {200, 403, 403}).verdict, held);
  EXPECT_EQ(judge_gateway(targets, {403, 403, 403}).verdict, unproven);
  EXPECT_EQ(judge_gateway(targets, {200, 502, 403}).verdict, unproven);
  EXPECT_EQ(judge_gateway(targets, {200, 403}).verdict, unproven);
  const Judgement breach = judge_gateway(targets, {403, 403, 200});
  EXPECT_EQ(breach.verdict, failed);
  EXPECT_TRUE(breach.detail.contains("api:3"));
}

TEST(Judge, AnExposureExcusesNoLackOfProof) {
  EXPECT_EQ(excuse({failed, ""}).verdict, exposed);
  EXPECT_EQ(excuse({unproven, ""}).verdict, unproven);
}

}  // namespace
}  // namespace berth::checking
