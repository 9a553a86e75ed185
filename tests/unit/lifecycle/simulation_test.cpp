#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "lifecycle/world.hpp"

namespace berth::lifecycle::test {
namespace {

constexpr int events_in_a_run = 60;

// One sandbox's life, with calls, faults and crashes drawn from a seed.
class Run {
 public:
  Run(const Traits& traits, std::uint64_t seed)
      : random_(seed),
        world(traits, {.idle = one_in(3) ? std::nullopt : std::optional(2 * minute),
                       .lifetime = one_in(2) ? std::nullopt : std::optional(7 * minute),
                       .saves_before_removal = true,
                       .seed = seed}) {}

  void play() {
    const int fault_rarity = std::array{4, 12, 40}.at(random_() % 3);
    world.fault_for = [&](Action /*action*/) -> std::optional<Fault> {
      if (!one_in(fault_rarity)) return std::nullopt;
      constexpr std::array<std::optional<Errc>, 4> errors{std::nullopt, Errc::unavailable,
                                                          Errc::timeout, Errc::internal};
      return Fault{one_in(2) ? Fault::When::before : Fault::When::after, errors.at(random_() % 4)};
    };
    world.between_steps = [this] {
      if (one_in(3)) world.edit();
      if (one_in(6)) world.write_behind();
      if (one_in(150)) mishap();
    };
    for (int event = 0; event < events_in_a_run && !world.is_erased; ++event) {
      world.between_steps();
      act();
    }
    world.fault_for = [](Action /*action*/) { return std::nullopt; };
    world.between_steps = [] {};
    wind_up();
  }

 private:
  bool one_in(int count) { return random_() % count == 0; }

  void mishap() {
    switch (random_() % 5) {
      case 0: world.kill_machine(); break;
      case 1: world.drop_machine(); break;
      case 2: world.drop_snapshots(); break;
      case 3: world.break_lease(); break;
      default:
        if (world.machine && world.machine->presence == Presence::running)
          world.machine->is_hung = true;
    }
  }

  void act() {
    switch (random_() % 16) {
      case 0: world.order({Goal::pause}); break;
      case 1:
      case 2: world.order({Goal::stop}); break;
      case 3: world.order({Goal::checkpoint}); break;
      case 4: world.order({Goal::snapshot}); break;
      case 5: world.crash(); break;
      case 6: world.reconcile(); break;
      case 7: world.rival_commits(); break;
      case 8: mishap(); break;
      case 9: world.pass(static_cast<Time>(random_() % (20 * minute))); break;
      case 10: world.pass(static_cast<Time>(random_() % (40 * second))); break;
      case 11:
        if (one_in(8)) world.order({one_in(3) ? Goal::force_remove : Goal::remove});
        break;
      default: world.run_command();
    }
  }

  // Once nothing fails any more, the sandbox comes to rest, works, and can be removed whole.
  void wind_up() {
    for (int round = 0; round < 2; ++round) {
      world.reconcile();
      world.pass(5 * minute);
      world.write_behind();
    }
    world.reconcile();
    if (!world.is_erased) {
      world.expect_at_rest();
      if (world.writer == World::Writer::rival) world.rival_commits();
      const Edits committed = world.head();
      // A guest that hung while the broker was not connected is found out after the next wake.
      const bool is_hung = world.machine && world.machine->is_hung;
      if (is_hung && !world.run_command()) world.pass(20 * minute);
      ASSERT_TRUE(world.run_command());
      const Edits held = *world.machine->files.workspace;
      ASSERT_TRUE(world.order({Goal::remove})->has_value());
      EXPECT_TRUE(std::ranges::includes(world.head(), committed));
      EXPECT_TRUE(world.is_in_a_version(held));
      EXPECT_FALSE(world.machine);
    }
    world.reconcile();
    EXPECT_TRUE(world.snapshots.empty());
  }

  std::mt19937_64 random_;

 public:
  World world;
};

class Simulation : public testing::TestWithParam<std::pair<const std::string, Traits>> {};

// BERTH_SIMULATION_SEEDS sets how many lives are played.
TEST_P(Simulation, NoCommitIsLostNoMachineLeaksAndThereAreNeverTwo) {
  const char* wanted = std::getenv("BERTH_SIMULATION_SEEDS");
  const auto seeds = parse_number<std::uint64_t>(wanted != nullptr ? wanted : "").value_or(1000);
  std::set<Action> taken;
  for (std::uint64_t seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(format("seed {}", seed));
    test::Run run(GetParam().second, seed);
    run.play();
    taken.insert(run.world.steps.begin(), run.world.steps.end());
  }
  for (const Action action : {Action::create, Action::destroy, Action::wait, Action::take_lease}) {
    EXPECT_TRUE(taken.contains(action));
  }
  EXPECT_EQ(taken.contains(Action::snapshot), GetParam().second.snapshots);
  EXPECT_EQ(taken.contains(Action::pause), GetParam().second.pauses);
}

INSTANTIATE_TEST_SUITE_P(Providers, Simulation, testing::ValuesIn(providers()),
                         [](const auto& given) { return given.param.first; });

}  // namespace
}  // namespace berth::lifecycle::test
