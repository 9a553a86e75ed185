#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lifecycle/lifecycle.hpp"

// A model of all that surrounds one sandbox's lifecycle: a provider, a workspace, a database and a
// clock. It checks the lifecycle's promises at each step, and fails the test if one is broken.
namespace berth::lifecycle::test {

inline constexpr Time second = 1000;
inline constexpr Time minute = 60 * second;

// Edits only ever add, so a version that lacks an earlier one's has lost them.
using Edits = std::set<int>;

struct Files {
  std::optional<Edits> workspace;  // Nothing until it has been filled.
  Edits work;
};

struct Machine {
  Presence presence = Presence::running;
  Files files;
  Time started = 0;
  bool has_process = false;
  bool is_hung = false;
  bool is_ailing = false;
  bool was_ready = false;
  std::optional<std::string> last_snapshot;  // Unless a command has run since.
};

struct Fault {
  enum class When : std::uint8_t { before, after };

  When when = When::before;
  std::optional<Errc> error;  // Otherwise the broker crashes.
};

// One for each way in which providers keep state.
const std::map<std::string, Traits>& providers();

class World {
 public:
  World(Traits traits, Terms terms);

  // Nothing if the broker crashed meanwhile; a new one has then taken over.
  std::optional<Result<>> order(Order order);
  bool run_command();
  void pass(Time duration);  // With all that falls due in it.
  void crash();
  void write_behind();
  void reconcile();

  // From outside.
  void edit();
  void kill_machine();
  void drop_machine();
  void drop_snapshots();
  void rival_commits();
  void break_lease();

  // For when nothing is failing, and time has passed.
  void expect_at_rest() const;

  [[nodiscard]] const Record& record() const { return life->record(); }
  [[nodiscard]] const Edits& head() const { return versions[head_number]; }
  [[nodiscard]] bool is_in_a_version(const Edits& edits) const;

  std::function<std::optional<Fault>(Action)> fault_for = [](Action) { return std::nullopt; };
  std::function<void()> between_steps = [] {};
  Time commit_duration = 0;
  std::vector<Action> steps;
  std::vector<Time> waits;

  Traits traits;
  Terms terms;
  Time now = 1'000'000;
  std::optional<Lifecycle> life;

  std::optional<Machine> machine;
  std::map<std::string, Files> snapshots;

  enum class Writer : std::uint8_t { nobody, sandbox, rival };
  Writer writer = Writer::sandbox;
  std::vector<Edits> versions{Edits{}};
  std::size_t head_number = 0;
  int side_versions = 0;
  bool is_erased = false;

 private:
  Result<Answer> take(const Step& step);
  Result<Answer> ask_provider(const Step& step);
  Result<> reach_guest();
  void sync();
  void store(const Record& record);
  void check_nothing_is_lost_with_the_machine() const;
  void drop_if_unreferenced(const std::string& id);
  void let_provider_act();
  void lose_guest();
  [[nodiscard]] Sighting sighting() const;

  Record stored_;
  std::set<std::string> kept_;
  std::size_t base_number_ = 0;
  Edits base_;
  bool is_connected_ = false;
  bool is_forced_ = false;
  bool lease_was_broken_ = false;
  Time last_contact_ = 0;
  int last_edit_ = 0;
  int brokers_ = 0;
};

}  // namespace berth::lifecycle::test
