#include <algorithm>

#include <gmock/gmock.h>

#include "lifecycle/world.hpp"

namespace berth::lifecycle::test {
namespace {

using How = Wake::How;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::Ge;
using testing::Lt;
using testing::Not;

class Scenario : public testing::Test {
 protected:
  World& make(const std::string& provider, Terms terms = {}) {
    terms.saves_before_removal = true;
    return world_.emplace(providers().at(provider), terms);
  }

  World& running(const std::string& provider, Terms terms = {}) {
    World& world = make(provider, std::move(terms));
    EXPECT_TRUE(world.run_command());
    world.steps.clear();
    return world;
  }

  bool does(Goal goal) { return world_->order({goal})->has_value(); }

  void fail_each(Action failing, Errc code = Errc::internal) {
    world_->fault_for = [=](Action action) {
      return action == failing ? std::optional(Fault{.error = code}) : std::nullopt;
    };
  }
  void mend() { fail_each(Action::finish); }

 private:
  std::optional<World> world_;
};

TEST_F(Scenario, IdleTimeIsTheSandboxesThenTheProvidersThenThirtyMinutes) {
  for (const auto& [provider, own, expected] :
       {std::tuple("stops", std::optional<Time>(), 30 * minute),
        std::tuple("capped", std::optional<Time>(), 10 * minute),
        std::tuple("capped", std::optional(2 * second), 2 * second)}) {
    World& world = running(provider, {.idle = own});
    world.pass(expected - 1);
    EXPECT_EQ(world.record().state, State::running);
    world.pass(1);
    EXPECT_EQ(world.record().state, State::stopped);
    EXPECT_EQ(world.record().stop_reason, StopReason::idle);
    EXPECT_EQ(world.writer, World::Writer::nobody);
  }
}

TEST_F(Scenario, WorkThatIsAwaitedAndAPauseAreNeverIdle) {
  World& world = running("pauses", {.idle = 2 * second});
  world.life->begin_use(world.now);
  world.pass(60 * minute);
  world.life->end_use(world.now);
  ASSERT_TRUE(does(Goal::pause));
  world.pass(60 * minute);
  EXPECT_EQ(world.record().state, State::paused);
  ASSERT_TRUE(world.run_command());
  EXPECT_EQ(world.life->last_wake().how, How::unpaused);
  world.pass(2 * second);
  EXPECT_EQ(world.record().state, State::stopped);
}

TEST_F(Scenario, DeadlinesHoldAcrossACrash) {
  World& world = running("stops", {.idle = 10 * minute, .lifetime = 12 * minute});
  world.pass(5 * minute);
  world.life->note_activity(world.now);
  world.write_behind();
  world.crash();
  world.pass((7 * minute) - 1);
  EXPECT_TRUE(world.machine->has_process);
  world.pass(1);
  EXPECT_EQ(world.record().stop_reason, StopReason::lifetime);
}

TEST_F(Scenario, ALifetimeThatWasNeverRecordedCountsFromTheProvidersStart) {
  World& world = running("stops", {.lifetime = 10 * minute});
  world.now += 9 * minute;
  world.crash();
  world.pass(minute);
  EXPECT_EQ(world.record().stop_reason, StopReason::lifetime);
}

TEST_F(Scenario, FilesAreCommittedBeforeTheExpiryAndASlowSaveIsNotCutOff) {
  World& world = running("stops", {.lifetime = 5 * second});
  world.pass((5 * second) - 1);
  EXPECT_EQ(world.head(), world.machine->files.workspace);
  EXPECT_TRUE(world.machine->has_process);
  world.edit();
  world.commit_duration = minute;
  world.pass(1);
  EXPECT_EQ(world.record().state, State::stopped);
  EXPECT_EQ(world.head(), world.machine->files.workspace);
}

TEST_F(Scenario, AMachineIsSavedAndStoppedBeforeItsProvidersCap) {
  World& world = running("capped", {.idle = 0});
  const Files files = world.machine->files;
  world.pass((45 * minute) - 1);
  EXPECT_EQ(world.record().stop_reason, StopReason::lifetime);
  ASSERT_TRUE(does(Goal::wake));
  EXPECT_EQ(world.life->last_wake().how, How::restored);
  EXPECT_EQ(world.machine->files.work, files.work);
}

TEST_F(Scenario, ASaveThatKeepsFailingIsTriedUntilTheCapEndsTheMachine) {
  World& world = running("capped", {.idle = 0});
  ASSERT_TRUE(does(Goal::checkpoint));
  const Edits committed = world.head();
  world.edit();
  world.fault_for = [](Action action) {
    const bool saves = action == Action::commit || action == Action::snapshot;
    return saves ? std::optional(Fault{.error = Errc::internal}) : std::nullopt;
  };
  world.pass((45 * minute) - 1);
  EXPECT_TRUE(world.machine);
  EXPECT_GT(std::ranges::count(world.steps, Action::snapshot), 5);
  world.pass(2 * minute);
  mend();
  ASSERT_TRUE(does(Goal::wake));
  EXPECT_EQ(world.life->last_wake().how, How::fresh);
  EXPECT_TRUE(world.life->last_wake().lost_machine);
  EXPECT_EQ(world.machine->files.workspace, committed);
}

TEST_F(Scenario, AfterAFailedCommitTheFilesAndTheLeaseAreKept) {
  for (const char* provider : {"stops", "snapshots", "only_snapshots", "keeps_nothing"}) {
    SCOPED_TRACE(provider);
    World& world = running(provider);
    const Files files = world.machine->files;
    fail_each(Action::commit);
    EXPECT_EQ(does(Goal::stop), std::string_view(provider) != "keeps_nothing");
    EXPECT_EQ(world.writer, World::Writer::sandbox);
    mend();
    ASSERT_TRUE(does(Goal::checkpoint));
    EXPECT_EQ(world.head(), files.workspace);
  }
}

TEST_F(Scenario, WhereTheProviderOwnsIdlenessTheBrokerCommitsAndDisconnectsFirst) {
  World& world = running("hibernates", {.idle = 60 * minute});
  world.pass((60 * minute) - 1);
  EXPECT_EQ(world.record().state, State::running);
  world.pass(1);
  EXPECT_EQ(world.record().state, State::stopped);
  EXPECT_EQ(world.head(), world.machine->files.workspace);
  EXPECT_THAT(world.steps, AllOf(Contains(Action::disconnect), Not(Contains(Action::stop))));
  world.pass(60 * minute);
  ASSERT_TRUE(does(Goal::wake));
  EXPECT_TRUE(world.life->last_wake().processes_survived);
  EXPECT_TRUE(world.machine->has_process);
}

TEST_F(Scenario, NinetySecondsWithoutAHeartbeatStopsTheMachine) {
  World& world = running("stops");
  world.pass(5 * minute);
  world.machine->is_hung = true;
  world.pass((90 * second) - 1);
  EXPECT_EQ(world.record().state, State::running);
  world.pass(1);
  EXPECT_EQ(world.record().stop_reason, StopReason::heartbeat);
  EXPECT_TRUE(world.run_command());
  EXPECT_EQ(world.machine->files.work.size(), 2);
}

TEST_F(Scenario, ASilentMachineThatHoldsTheOnlyCopyIsWaitedForUnlessItAils) {
  World& world = running("keeps_nothing", {.idle = 0});
  world.machine->is_hung = true;
  world.pass(10 * minute);
  world.machine->is_hung = false;
  world.pass(2 * minute);
  EXPECT_THAT(world.steps, Not(Contains(Action::destroy)));

  world.machine->is_hung = true;
  world.pass(16 * minute);
  EXPECT_FALSE(world.machine);

  ASSERT_TRUE(world.run_command());
  world.machine->is_hung = world.machine->is_ailing = true;
  world.pass(90 * second);
  EXPECT_FALSE(world.machine);
}

TEST_F(Scenario, AStopThatLosesTouchIsFinishedLaterWithItsFiles) {
  World& world = running("keeps_nothing");
  world.between_steps = [&] {
    if (world.record().state != State::stopping) return;
    world.machine->is_hung = true;
    world.life->note_loss(StopReason::heartbeat);
  };
  EXPECT_FALSE(does(Goal::stop));
  ASSERT_TRUE(world.machine);

  world.between_steps = [] {};
  world.machine->is_hung = false;
  world.pass(minute);
  EXPECT_FALSE(world.machine);
  EXPECT_TRUE(world.record().is_saved);
  EXPECT_EQ(world.head().size(), 1);
}

TEST_F(Scenario, ALossOfFilesIsToldByTheFirstWakeThatSucceeds) {
  World& world = running("keeps_nothing");
  world.kill_machine();
  world.reconcile();
  ASSERT_TRUE(does(Goal::stop));
  EXPECT_FALSE(world.record().is_saved);
  fail_each(Action::create);
  EXPECT_FALSE(does(Goal::wake));
  mend();
  ASSERT_TRUE(does(Goal::wake));
  EXPECT_TRUE(world.life->last_wake().lost_machine);

  ASSERT_TRUE(does(Goal::stop) && does(Goal::wake));
  EXPECT_FALSE(world.life->last_wake().lost_machine);
}

TEST_F(Scenario, ABrokerThatWasSuspendedBlamesNoGuest) {
  World& world = running("stops", {.idle = 0});
  world.now += 60 * minute;
  world.pass(5 * minute);
  EXPECT_EQ(world.record().state, State::running);
}

TEST_F(Scenario, EachCheckpointReplacesTheSnapshotUnlessThatWouldStopTheMachine) {
  for (const auto& [provider, count] :
       {std::pair("only_snapshots", 1), std::pair("capped", 0), std::pair("pauses", 0)}) {
    World& world = running(provider);
    for (int round = 0; round < 3; ++round)
      ASSERT_TRUE(world.run_command() && does(Goal::checkpoint));
    EXPECT_EQ(std::ranges::count(world.steps, Action::snapshot), 3 * count);
    EXPECT_EQ(world.snapshots.size(), count);
    EXPECT_TRUE(world.machine->has_process);
  }
}

TEST_F(Scenario, ItWakesInPlaceThenFromTheSnapshotThenFresh) {
  World& world = running("snapshots");
  const auto wake = [&] {
    EXPECT_TRUE(does(Goal::wake));
    const Wake& woke = world.life->last_wake();
    return std::tuple(woke.how, woke.lost_machine, woke.lost_snapshot);
  };
  ASSERT_TRUE(does(Goal::checkpoint));
  world.kill_machine();
  EXPECT_EQ(wake(), std::tuple(How::resumed, false, false));
  ASSERT_TRUE(does(Goal::stop));
  EXPECT_EQ(wake(), std::tuple(How::restored, false, false));
  world.drop_machine();
  EXPECT_EQ(wake(), std::tuple(How::restored, true, false));
  ASSERT_TRUE(does(Goal::stop));
  world.drop_snapshots();
  EXPECT_EQ(wake(), std::tuple(How::fresh, false, true));
  EXPECT_EQ(world.machine->files.workspace, world.head());
}

TEST_F(Scenario, ASnapshotOlderThanTheHeadDoesNotUndoIt) {
  World& world = running("only_snapshots");
  ASSERT_TRUE(does(Goal::checkpoint));
  world.edit();
  ASSERT_TRUE(does(Goal::commit));
  world.drop_machine();
  ASSERT_TRUE(does(Goal::wake) && does(Goal::checkpoint));
  EXPECT_EQ(world.head().size(), 2);
  EXPECT_EQ(world.side_versions, 0);
}

TEST_F(Scenario, AFailedBootIsDestroyedAndNeverSnapshotted) {
  World& world = make("only_snapshots");
  fail_each(Action::connect);
  EXPECT_FALSE(does(Goal::wake));
  EXPECT_EQ(world.record().state, State::failed);
  EXPECT_TRUE(does(Goal::stop));
  EXPECT_FALSE(world.machine);
  EXPECT_TRUE(world.snapshots.empty());
  mend();
  EXPECT_TRUE(world.run_command());
}

TEST_F(Scenario, TransientErrorsAreRetriedWithGrowingJitteredWaitsAndPermanentOnesAreNot) {
  std::set<Time> first_waits;
  for (const std::uint64_t seed : {1, 2, 3}) {
    World& world = make("stops", {.seed = seed});
    fail_each(Action::create, Errc::unavailable);
    EXPECT_FALSE(does(Goal::wake));
    EXPECT_THAT(world.waits, ElementsAre(AllOf(Ge(100), Lt(200)), AllOf(Ge(200), Lt(400)),
                                         AllOf(Ge(400), Lt(800))));
    first_waits.insert(world.waits.at(0));
  }
  EXPECT_GT(first_waits.size(), 1);

  World& world = make("stops");
  fail_each(Action::create, Errc::forbidden);
  EXPECT_FALSE(does(Goal::wake));
  EXPECT_EQ(std::ranges::count(world.steps, Action::create), 1);
}

TEST_F(Scenario, ACleanlyStoppedSandboxIsRemovedWithoutAStart) {
  World& world = running("stops");
  ASSERT_TRUE(does(Goal::stop));
  ASSERT_TRUE(does(Goal::checkpoint) && does(Goal::remove));
  EXPECT_THAT(world.steps, Not(Contains(Action::resume)));
}

TEST_F(Scenario, OnlyAForcedRemovalGoesOnWhenTheSaveFails) {
  World& world = running("stops");
  fail_each(Action::commit);
  EXPECT_FALSE(does(Goal::remove));
  EXPECT_TRUE(world.machine->has_process && world.life->is_ready());
  EXPECT_TRUE(does(Goal::force_remove));
  EXPECT_FALSE(world.machine);
}

}  // namespace
}  // namespace berth::lifecycle::test
