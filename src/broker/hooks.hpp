#pragma once

#include "broker/context.hpp"

namespace berth::broker {

class Sandbox;
struct Access;

// All that decides what a prebuild holds, but for the commits.
std::string prebuild_key(const Context& context, const store::ProfileRecord& profile,
                         const SandboxSpec& spec, const std::string& image_id);

// What runs in a sandbox that has repositories, after each boot and before its first command. What
// is due is on disk before the boot, and each step has an id that the guest remembers, so a broker
// that dies in the middle is followed by one that goes on, and no step runs twice.
class Hooks {
 public:
  // It keeps a prebuild from being removed.
  using Prebuild = std::shared_ptr<Build>;

  Hooks(Context& context, store::SandboxRecord& record) : context_(context), record_(record) {}

  [[nodiscard]] bool are_pending() const { return record_.hooks.is_pending; }

  // As in "the setup phase of 'app'". Empty if no step is running.
  [[nodiscard]] const std::string& current_step() const { return current_step_; }

  // For a new machine whose workspace is empty. Null if none may be used.
  [[nodiscard]] Prebuild find_prebuild() const;

  // Before a machine is made from its image or a prebuild, and before one gets its own files back.
  Async<Result<>> note_fresh_boot(Prebuild prebuild);
  Async<Result<>> note_restore();
  // That restore turned out to keep the processes.
  Async<Result<>> undo_restore();

  // Concurrent calls share one run, and its failure. Later calls go ahead, so that someone can
  // look.
  Async<Result<>> run(Sandbox& sandbox, const Access& access);

  // Of the last boot.
  [[nodiscard]] const std::vector<store::HookRun>& runs() const { return runs_; }
  void recall(std::vector<store::HookRun> runs) { runs_ = std::move(runs); }
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  class Run;

  Async<Result<>> save(store::HooksRecord hooks);

  Context& context_;
  store::SandboxRecord& record_;
  store::HooksRecord before_restore_;
  Prebuild seed_;  // Whose files have yet to be unpacked.
  std::vector<store::HookRun> runs_;
  std::string current_step_;
  async::Mutex running_;
  std::uint64_t boots_ = 0;
  Result<> outcome_;
};

}  // namespace berth::broker
