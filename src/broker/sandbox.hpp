#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "broker/context.hpp"
#include "broker/folders.hpp"
#include "broker/guest_client.hpp"

namespace berth::broker {

enum class State : std::uint8_t { created, starting, running, stopping, stopped, failed };

std::string_view name_of(State state);

// Whether to remove a sandbox even if its files cannot be saved.
enum class Removal : std::uint8_t { careful, forced };

// One sandbox, and the machine that it may have.
class Sandbox : public std::enable_shared_from_this<Sandbox> {
 public:
  // `image` is null for the host image.
  Sandbox(Context& context, store::SandboxRecord record,
          std::shared_ptr<const store::ImageRecord> image);

  [[nodiscard]] const store::SandboxRecord& record() const { return record_; }
  [[nodiscard]] const SandboxSpec& spec() const { return record_.spec; }
  [[nodiscard]] const store::ImageRecord* image() const { return image_.get(); }
  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool is_closing() const { return is_closing_; }
  [[nodiscard]] const Folders& folders() const { return folders_; }

  // Writes a new sandbox to the database, and takes its lease. No other call proceeds until that is
  // done.
  Async<Result<>> save();

  // Waits for a save or a removal that is under way, and says whether the sandbox then exists.
  Async<bool> exists();

  // After a broker restart: picks the machine up if it is still running.
  Async<> adopt();

  // For work in the sandbox. Starts the machine if there is none, and brings its folders up to
  // date; concurrent calls share both. The first call after a machine was lost is told so instead,
  // since its processes and /tmp are gone.
  Async<Result<std::shared_ptr<GuestClient>>> guest();

  // Null unless a machine is running.
  [[nodiscard]] std::shared_ptr<GuestClient> running_guest() const { return guest_; }

  // Saves the folders. Starts a machine only if one that has stopped may hold unsaved changes.
  Async<Result<Report>> checkpoint(bool is_full);
  [[nodiscard]] bool needs_round() const {
    return guest_ && !is_closing_ && folders_.needs_round();
  }
  Async<> do_round();

  // Makes /history's or /files' workspace if need be, for the caller to add to.
  Async<Result<workspace::Key>> open_feed(workspace::Kind kind);
  // Returns when a running machine has what was added. Starts none.
  Async<> deliver(workspace::Kind kind);

  // First saves what outlives the sandbox. If that fails, so does a careful removal, and leaves the
  // sandbox as a lasting one. After any other failure, or if the broker dies, it stays marked for
  // removal.
  Async<Result<Report>> remove(Removal removal);

  // `path`, from the working directory unless it is absolute.
  [[nodiscard]] std::string resolve(const std::string& path) const;

 private:
  // These need `transition_`.
  Async<Result<std::shared_ptr<GuestClient>>> machine();
  Async<Result<Report>> save_for_removal(Removal removal);
  Async<Error> keep_after(Error error);
  Async<Result<>> destroy();
  Async<Result<>> start();

  void connect(provider::Provider& provider);
  void on_lost(const Error& error, bool was_noticed);
  [[nodiscard]] Failure gone() const;
  static Async<> clear_away_machine(std::shared_ptr<Sandbox> self);
  static Async<> note_first_use(std::shared_ptr<Sandbox> self);

  Context& context_;
  store::SandboxRecord record_;
  std::shared_ptr<const store::ImageRecord> image_;
  State state_;
  bool exists_ = true;
  bool is_closing_ = false;  // A removal is under way, and new work waits for how it ends.
  Folders folders_{context_, record_};
  std::shared_ptr<GuestClient> guest_;
  std::optional<Error> unreported_loss_;
  async::Mutex transition_;  // Held through each change of state.
};

}  // namespace berth::broker
