#include "lifecycle/world.hpp"

#include <algorithm>

#include <gtest/gtest.h>

namespace berth::lifecycle::test {
namespace {

constexpr int most_steps = 500;

bool is_in_brokers_memory(Action action) {
  return action == Action::wait || action == Action::adopt || action == Action::disconnect;
}

}  // namespace

const std::map<std::string, Traits>& providers() {
  constexpr auto snapshot = SavedState::snapshot;
  static const std::map<std::string, Traits> all{
      {"stops", {}},
      {"pauses", {.pauses = true, .pause_keeps_guest = true, .snapshots = true}},
      {"snapshots",
       {.saved_state = snapshot, .pauses = true, .pause_keeps_guest = true, .snapshots = true}},
      {"only_snapshots", {.saved_state = snapshot, .stop_keeps_files = false, .snapshots = true}},
      {"capped",
       {.saved_state = snapshot,
        .stop_keeps_files = false,
        .snapshots = true,
        .snapshot_stops_machine = true,
        .default_idle = 10 * minute,
        .max_lifetime = 45 * minute}},
      {"pauses_to_disk", {.pauses = true, .snapshots = true}},
      {"keeps_memory", {.stop_keeps_processes = true, .pauses = true, .snapshots = true}},
      {"hibernates",
       {.stop_keeps_processes = true,
        .snapshots = true,
        .owns_idleness = true,
        .default_idle = 10 * minute}},
      {"keeps_nothing", {.stop_keeps_files = false}},
  };
  return all;
}

World::World(Traits given_traits, Terms given_terms)
    : traits(given_traits), terms(std::move(given_terms)) {
  life.emplace(stored_, Presence::none, terms, traits, now);
}

bool World::is_in_a_version(const Edits& edits) const {
  return std::ranges::any_of(
      versions, [&](const Edits& version) { return std::ranges::includes(version, edits); });
}

Sighting World::sighting() const {
  return machine ? Sighting{machine->presence, machine->started} : Sighting{};
}

std::optional<Result<>> World::order(Order order) {
  is_forced_ = order.goal == Goal::force_remove;
  Step step = life->begin(order, now);
  for (int count = 0; step.action != Action::finish; ++count) {
    if (count == most_steps) {
      ADD_FAILURE() << "the order does not end";
      return std::nullopt;
    }
    between_steps();
    steps.push_back(step.action);
    auto fault = fault_for(step.action);
    if (fault && fault->error && is_in_brokers_memory(step.action)) fault.reset();
    Result<Answer> outcome = !fault || fault->when == Fault::When::after ? take(step) : Answer{};
    if (fault && !fault->error) {
      crash();
      return std::nullopt;
    }
    if (fault) outcome = fail(*fault->error, "injected");
    step = life->proceed(outcome, now);
  }
  return step.result;
}

void World::crash() {
  is_connected_ = false;
  terms.seed += ++brokers_ * 1'000'003;
  life.emplace(stored_, Presence::unknown, terms, traits, now);
}

void World::write_behind() {
  if (!is_erased) store(record());
}

void World::store(const Record& record) {
  stored_ = record;
  if (!record.is_saved || record.state == State::created || record.is_removing) return;
  if (machine && !record.is_discarded && machine->files.workspace) {
    EXPECT_TRUE(is_in_a_version(*machine->files.workspace)) << "it is recorded as saved";
  }
}

bool World::run_command() {
  life->begin_use(now);
  const auto woke = life->is_ready() ? Result<>{} : order({Goal::wake});
  if (!woke) return false;
  const bool runs = *woke && life->is_ready() && reach_guest();
  if (runs) {
    EXPECT_EQ(machine->presence, Presence::running);
    EXPECT_TRUE(machine->files.workspace) << "it is ready, and its workspace is not filled";
    EXPECT_TRUE(writer == Writer::sandbox || lease_was_broken_) << "it works without the lease";
    if (base_number_ != head_number) sync();
    machine->last_snapshot.reset();
    machine->has_process = true;
    edit();
  }
  life->end_use(now);
  return runs;
}

void World::edit() {
  if (!machine || machine->presence != Presence::running || !machine->has_process) return;
  machine->files.workspace->insert(++last_edit_);
  machine->files.work.insert(last_edit_);
}

void World::lose_guest() {
  if (std::exchange(is_connected_, false)) life->note_loss(StopReason::machine_lost);
}

void World::kill_machine() {
  if (!traits.stop_keeps_files) machine.reset();
  if (machine) {
    machine->presence = Presence::stopped;
    machine->has_process = machine->is_hung = false;
  }
  lose_guest();
}

void World::drop_machine() {
  machine.reset();
  lose_guest();
}

void World::drop_snapshots() {
  snapshots.clear();
}

void World::rival_commits() {
  if (writer == Writer::sandbox) return;
  versions.push_back(head());
  versions.back().insert(++last_edit_);
  head_number = versions.size() - 1;
  writer = writer == Writer::rival ? Writer::nobody : Writer::rival;
}

void World::break_lease() {
  lease_was_broken_ = lease_was_broken_ || writer == Writer::sandbox;
  writer = Writer::nobody;
}

void World::let_provider_act() {
  if (is_connected_) last_contact_ = now;
  if (!machine || machine->presence == Presence::stopped) return;
  if (traits.max_lifetime && now >= machine->started + *traits.max_lifetime) {
    drop_machine();
  } else if (traits.owns_idleness && now >= last_contact_ + minute) {
    machine->presence = Presence::stopped;
  }
}

void World::pass(Time duration) {
  const Time end = now + duration;
  while (!is_erased) {
    let_provider_act();
    const auto pulse = life->pulse(now);
    if (pulse == Lifecycle::Pulse::ask && machine && !machine->is_hung) life->note_heartbeat();
    if (pulse == Lifecycle::Pulse::dead) is_connected_ = false;
    if (const auto due = life->due(now)) order(*due);
    if (now >= end) return;
    now = std::clamp(std::min(life->next_pulse(), life->next_due(now)), now + 1, end);
  }
}

void World::drop_if_unreferenced(const std::string& id) {
  if (is_erased || (!kept_.contains(id) && stored_.restore_point.snapshot != id))
    snapshots.erase(id);
}

void World::reconcile() {
  if (is_erased) machine.reset();
  if (!is_erased && record().is_removing) order({Goal::remove});
  if (!is_erased && life->presence() != sighting().presence) life->sight({Presence::unknown});
  for (const auto& [id, files] : std::map(snapshots)) drop_if_unreferenced(id);
}

void World::expect_at_rest() const {
  const bool awaits_provider = traits.owns_idleness && !is_connected_ &&
                               record().stop_reason == StopReason::idle &&
                               now < last_contact_ + minute;
  const bool is_live = machine && machine->presence != Presence::stopped && !awaits_provider;
  EXPECT_EQ(is_live, life->is_awake()) << name_of(record().state);
  EXPECT_TRUE(record().state != State::starting && record().state != State::stopping);
  EXPECT_FALSE(machine && record().is_discarded) << "a machine is leaked";
  EXPECT_LE(snapshots.size(), kept_.size() + 1) << "a snapshot is leaked";
  if (is_live) EXPECT_EQ(machine->presence == Presence::paused, record().state == State::paused);
}

Result<> World::reach_guest() {
  if (!machine || machine->presence == Presence::stopped) lose_guest();
  if (!is_connected_) return fail(Errc::machine_lost, "no guest");
  const bool is_frozen = machine->presence == Presence::paused && !traits.pause_keeps_guest;
  if (machine->is_hung || is_frozen) return fail(Errc::unavailable, "no answer");
  return {};
}

// As workspace::attach and workspace::sync do it.
void World::sync() {
  const bool has_lease = writer == Writer::sandbox;
  auto& found = machine->files.workspace;
  const auto take_head = [&] {
    base_number_ = head_number;
    found = base_ = head();
  };
  if (!found && has_lease) take_head();
  if (!found) found = base_;
  if (*found != base_ && !(has_lease && *found == head())) {
    const bool is_side = !has_lease || base_number_ != head_number;
    if (!is_side) EXPECT_TRUE(std::ranges::includes(*found, head())) << "a commit is undone";
    versions.push_back(base_ = *found);
    base_number_ = versions.size() - 1;
    if (is_side) ++side_versions;
    if (!is_side) head_number = base_number_;
  }
  if (has_lease) take_head();
}

void World::check_nothing_is_lost_with_the_machine() const {
  if (!machine || !machine->files.workspace || is_forced_ || stored_.is_removing) return;
  const bool can_keep = traits.stop_keeps_files || traits.saved_state == SavedState::snapshot;
  const StopReason reason = record().stop_reason;
  const bool is_unreachable = reason == StopReason::heartbeat || reason == StopReason::machine_lost;
  const auto snapshot = snapshots.find(stored_.restore_point.snapshot);
  const bool was_dropped = !stored_.restore_point.snapshot.empty() && snapshot == snapshots.end();
  if (was_dropped || (!can_keep && (is_unreachable || !is_connected_))) return;

  // Where a machine cannot be kept, what a process that would not end writes at the very last is
  // lost.
  const bool was_just_saved =
      can_keep ? stored_.restore_point.snapshot == machine->last_snapshot : record().gave_up_lease;
  if (!traits.stop_keeps_files && machine->has_process && was_just_saved) return;

  const Files kept = snapshot != snapshots.end() ? snapshot->second : Files{};
  EXPECT_TRUE(is_in_a_version(*machine->files.workspace) ||
              kept.workspace == machine->files.workspace)
      << "unsaved changes are destroyed";
  if (can_keep && !record().is_removing) {
    EXPECT_TRUE(std::ranges::includes(kept.work, machine->files.work)) << "/work is destroyed";
  }
}

Result<Answer> World::ask_provider(const Step& step) {
  const std::string& id = step.point.snapshot;
  switch (step.action) {
    case Action::probe:
      return Answer{{sighting().presence, sighting().started, machine && machine->is_ailing}};
    case Action::create:
      EXPECT_FALSE(machine) << "there are two machines";
      if (!id.empty() && !snapshots.contains(id)) return fail(Errc::not_found, "no snapshot");
      machine = {.files = id.empty() ? Files{} : snapshots.at(id), .started = now};
      last_contact_ = now;
      return Answer{};
    case Action::destroy:
      check_nothing_is_lost_with_the_machine();
      machine.reset();
      return Answer{};
    case Action::drop_snapshot: drop_if_unreferenced(id); return Answer{};
    case Action::stop:
      EXPECT_TRUE(traits.stop_keeps_files);
      if (!machine) return Answer{};
      machine->presence = Presence::stopped;
      machine->has_process = machine->has_process && traits.stop_keeps_processes;
      machine->is_hung = false;
      return Answer{};
    default: break;
  }
  const Answer taken{.version = static_cast<std::int64_t>(base_number_)};
  if (step.action == Action::snapshot && snapshots.contains(id)) return taken;
  if (!machine) return fail(Errc::machine_lost, "no machine");
  if (step.action == Action::resume) {
    machine->presence = Presence::running;
    machine->started = last_contact_ = now;
    return Answer{.processes_survived = traits.stop_keeps_processes};
  }
  if (step.action == Action::snapshot) {
    EXPECT_TRUE(traits.snapshots);
    EXPECT_TRUE(machine->was_ready) << "a failed boot is snapshotted";
    snapshots.emplace(id, machine->files);
    machine->last_snapshot = id;
    if (traits.snapshot_stops_machine) machine.reset();
    return taken;
  }
  EXPECT_TRUE(traits.pauses);
  if (machine->presence == Presence::stopped) return fail(Errc::machine_lost, "not running");
  machine->presence = step.action == Action::pause ? Presence::paused : Presence::running;
  return Answer{};
}

Result<Answer> World::take(const Step& step) {
  switch (step.action) {
    case Action::finish:
    case Action::admit: break;
    case Action::wait: now += waits.emplace_back(step.delay); break;
    case Action::adopt: is_connected_ = true; break;
    case Action::disconnect: is_connected_ = false; break;
    case Action::connect:
      is_connected_ = true;
      TRY(reach_guest());
      if (!machine->files.workspace || base_number_ != head_number) sync();
      machine->was_ready = true;
      break;
    case Action::end_work:
      TRY(reach_guest());
      EXPECT_EQ(machine->presence, Presence::running) << "frozen processes cannot be ended";
      machine->has_process = false;
      break;
    case Action::commit:
      now += commit_duration;
      let_provider_act();
      TRY(reach_guest());
      sync();
      machine->was_ready = true;
      break;
    case Action::take_lease:
      if (writer == Writer::rival) return fail(Errc::workspace_in_use, "taken");
      [[fallthrough]];
    case Action::take_lease_if_free:
      if (writer == Writer::nobody) writer = Writer::sandbox;
      store(record());
      return Answer{.is_lease_anothers = writer == Writer::rival};
    case Action::release_lease:
      if (writer == Writer::sandbox) writer = Writer::nobody;
      [[fallthrough]];
    case Action::persist: store(record()); break;
    case Action::rewind: base_ = versions.at(base_number_ = step.point.version); break;
    case Action::keep_snapshot: kept_.insert(step.point.snapshot); break;
    case Action::erase: is_erased = true; break;
    default: return ask_provider(step);
  }
  return Answer{};
}

}  // namespace berth::lifecycle::test
