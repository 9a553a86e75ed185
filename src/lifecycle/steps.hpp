#pragma once

#include <cstdint>
#include <string>

#include "base/error.hpp"
#include "lifecycle/traits.hpp"

// What the state machine is asked to reach, and what it asks to have done.
namespace berth::lifecycle {

enum class Goal : std::uint8_t {
  wake,
  pause,
  stop,
  commit,  // Only if the guest can be reached now.
  checkpoint,
  snapshot,
  remove,
  force_remove,
  reconcile,
};

struct Order {
  Goal goal = Goal::reconcile;
  StopReason reason = StopReason::requested;
  bool is_unchanged = false;  // No file can have changed since the restore point was taken.
  bool is_behind = false;     // The head has moved, so waking would change the files.
};

// Any may fail, and one that fails may still have taken effect. All but `create` may be repeated.
enum class Action : std::uint8_t {
  finish,  // The order has been carried out, or has failed.
  wait,
  admit,  // Waits for room to start a machine.

  // Of the provider.
  probe,
  create,  // From the step's snapshot, or the image. `not_found`, `damaged`: the snapshot is gone.
  resume,  // `machine_lost`: the machine is gone.
  pause,
  unpause,
  stop,
  destroy,
  snapshot,
  drop_snapshot,  // Unless something else refers to it.

  // Of the guest.
  connect,  // Ends when its folders are filled and a command can run.
  adopt,    // Connects, and waits for nothing.
  disconnect,
  end_work,
  commit,

  // Of the database. The first four write the record, in one transaction with the rest.
  persist,
  take_lease,
  take_lease_if_free,
  release_lease,
  rewind,  // The sandbox's files are based on the restore point's version again.
  keep_snapshot,
  erase,
};

struct Step {
  Action action = Action::finish;
  RestorePoint point;  // For the actions that concern a snapshot.
  Time delay = 0;      // wait
  Result<> result;     // finish
};

// What a step that succeeded has found out.
struct Answer {
  Sighting sighting;                // probe
  bool processes_survived = false;  // create, resume
  std::int64_t version = 0;         // snapshot
  bool is_lease_anothers = false;   // take_lease_if_free
};

// How a sandbox last came to be running.
struct Wake {
  enum class How : std::uint8_t { already_running, unpaused, resumed, restored, fresh };

  How how = How::already_running;
  bool processes_survived = true;
  bool lost_machine = false;  // The provider had dropped it.
  bool lost_snapshot = false;
};

std::string_view name_of(Wake::How how);

// Whether the provider may well do better in a moment.
bool is_transient(const Error& error);

}  // namespace berth::lifecycle
