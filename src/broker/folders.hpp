#pragma once

#include <list>
#include <memory>

#include "broker/context.hpp"
#include "broker/guest_client.hpp"
#include "broker/report.hpp"

namespace berth::broker {

// A sandbox's copies of workspaces: when each is filled, saved and brought up to date.
class Folders {
 public:
  using Guest = std::shared_ptr<GuestClient>;

  struct Occasion {
    std::string cause;
    bool is_full = false;
    bool is_last = false;     // Only what outlives the sandbox is saved.
    bool is_reported = true;  // Otherwise its events are kept for a later one.
  };

  Folders(Context& context, const store::SandboxRecord& record);

  [[nodiscard]] const workspace::Binding* workspace() const;
  [[nodiscard]] bool has(workspace::Kind kind) const;
  // Whether any has changes to save that would outlive the sandbox.
  [[nodiscard]] bool outlive_sandbox() const;
  // By the text of an absolute path alone.
  [[nodiscard]] Result<> check_writable(const std::string& path) const;
  // What the next checkpoint will tell of, that the timer has found.
  [[nodiscard]] std::vector<std::string> unreported() const;

  // For a machine that is about to start.
  Async<Result<std::vector<provider::SuppliedFolder>>> supplied();

  void note_created(const std::vector<std::string>& to_attach);
  void note_new_machine(bool is_restored);
  void note_mounted();  // A new machine that has the workspace as it was last known to be.
  void note_new_guest();
  void doubt();  // The next use looks at each again.
  void note_head_moved();
  void note_use();
  // Changes with each use, and with each update from the store.
  [[nodiscard]] std::uint64_t generation() const { return generation_; }

  [[nodiscard]] bool is_current() const;
  // Fails only if a folder cannot be filled. One that cannot be updated must not keep out the
  // commands that would put that right.
  Async<Result<>> bring_up_to_date(Guest guest);
  Async<> deliver(Guest guest, workspace::Kind kind);

  Async<Report> save(Guest guest, Occasion occasion);
  // The same report, as of the last save.
  Async<Result<Report>> describe();
  // Of only what outlives the sandbox, with the events that nobody has been told of.
  Async<Result<Report>> describe_last();
  // What a last save leaves unsaved, if it fails before it begins.
  [[nodiscard]] Report report_failure(const Error& error) const;

  [[nodiscard]] bool needs_round() const { return may_have_changes_ || !is_current(); }
  Async<> do_round(Guest guest);

  // Returns when nothing is under way, and nothing begins while the result is held.
  Async<std::vector<async::Mutex::Guard>> hold_still();

 private:
  struct Folder {
    workspace::Binding binding;
    bool is_attached = false;
    bool starts_ready = false;  // Its first machine needs nothing, unless the workspace changes.
    std::optional<std::uint64_t> seen_revision;
    std::optional<tree::Digest> last_scan;
    workspace::Synced events;  // Not yet reported.
    std::optional<Error> error;
    int failed_rounds = 0;
    int rounds_to_skip = 0;
    async::Mutex turn;

    [[nodiscard]] bool takes_changes() const;
    [[nodiscard]] bool outlives_sandbox() const;
  };

  [[nodiscard]] bool is_current(const Folder& folder) const;
  Async<Result<>> refresh(const Guest& guest, Folder& folder);

  // These need the folder's turn.
  Async<Result<>> attach(const Guest& guest, Folder& folder);
  Async<FolderReport> sync(const Guest& guest, Folder& folder, const Occasion& occasion);

  Context& context_;
  const store::SandboxRecord& record_;
  std::list<Folder> folders_;
  bool are_new_ = false;  // It is certain that nobody has used them.
  bool may_have_changes_ = false;
  std::uint64_t generation_ = 0;
};

}  // namespace berth::broker
