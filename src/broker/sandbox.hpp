#pragma once

#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "broker/activity.hpp"
#include "broker/context.hpp"
#include "broker/folders.hpp"
#include "broker/grants.hpp"
#include "broker/guest_client.hpp"
#include "broker/hooks.hpp"
#include "broker/network.hpp"
#include "broker/recent_commands.hpp"
#include "broker/restraint.hpp"
#include "lifecycle/lifecycle.hpp"

namespace berth::broker {

using lifecycle::State;

// Whether to remove a sandbox even if its files cannot be saved.
enum class Removal : std::uint8_t { careful, forced };

struct Woken {
  lifecycle::Wake wake;
  std::int64_t time_ms = 0;
  std::vector<std::string> notes;
};

// A sandbox that is ready for one piece of work. Send that before suspending.
struct Access {
  std::shared_ptr<GuestClient> guest;
  Activity activity;
  std::optional<Woken> woken;  // If this call had to wait for it.
};

// Each is left out where it cannot be measured.
struct Usage {
  std::optional<std::uint64_t> cpu_ms;
  std::optional<std::uint64_t> memory_bytes;
  std::optional<std::uint64_t> disk_bytes;
};

// For a sandbox that a build uses. Its owner cannot reach it, and it gets no secret's value.
struct Assignment {
  std::string purpose;                            // "the build ID"
  std::optional<std::vector<std::string>> bases;  // As in MachineSpec.
};

// One sandbox: it gives orders to its lifecycle, one at a time, and takes the steps that follow.
class Sandbox : public std::enable_shared_from_this<Sandbox> {
 public:
  using Handle = std::shared_ptr<Sandbox>;

  // `image` is null for the host image.
  Sandbox(Context& context, store::SandboxRecord record,
          std::shared_ptr<const store::ImageRecord> image, lifecycle::Record life,
          lifecycle::Presence presence, const lifecycle::Traits& traits);

  [[nodiscard]] const store::SandboxRecord& record() const { return record_; }
  [[nodiscard]] const SandboxSpec& spec() const { return record_.spec; }
  [[nodiscard]] const std::shared_ptr<const store::ImageRecord>& image() const { return image_; }
  [[nodiscard]] const lifecycle::Lifecycle& lifecycle() const { return lifecycle_; }
  [[nodiscard]] State state() const { return lifecycle_.record().state; }
  [[nodiscard]] bool is_removing() const { return lifecycle_.record().is_removing; }
  [[nodiscard]] bool is_busy() const { return orders_pending_ > 0; }
  [[nodiscard]] bool is_giving_up_lease() const;
  [[nodiscard]] const Folders& folders() const { return folders_; }
  [[nodiscard]] const Network& network() const { return *network_; }
  [[nodiscard]] const Hooks& hooks() const { return hooks_; }
  Hooks& hooks() { return hooks_; }
  // What each of its commands gets, after the image's variables.
  [[nodiscard]] StringMap variables() const;
  [[nodiscard]] const std::optional<Woken>& last_woken() const { return last_woken_; }

  // Writes new sandboxes to the database and takes their leases, all or none, after `first` in the
  // same transaction. No other call on them proceeds until that is done.
  static Async<Result<>> enrol(Context& context, std::span<const Handle> sandboxes,
                               const std::function<Result<>(store::Store&)>& first = {});

  // Waits for whatever is under way, and says whether the sandbox then exists.
  Async<bool> exists();

  // Starts or wakes the machine if need be, brings its folders up to date and runs its hooks;
  // concurrent calls share all that. The first call after a machine was lost is told so instead,
  // since its processes and /tmp are gone.
  Async<Result<Access>> open();
  // The same, but it never fails for an earlier loss.
  Async<Result<Woken>> start();
  // For commands that are there already. Starts nothing, and the guest is null if it cannot answer.
  Access look_in();
  void keep_alive();

  Async<Result<>> pause();
  Async<Result<Report>> stop();
  // Starts a machine only if one that has stopped may hold unsaved changes.
  Async<Result<Report>> checkpoint(bool is_full);
  Async<Result<store::SnapshotRecord>> snapshot(const std::string& idempotency_key = {});

  // First saves what outlives the sandbox. If that fails, so does a careful removal, and leaves the
  // sandbox as a lasting one. After any other failure, or if the broker dies, it stays marked for
  // removal.
  Async<Result<Report>> remove(Removal removal);

  // Compares the record with what the provider has, or with a fresh look if that is `unknown`.
  Async<> reconcile(lifecycle::Sighting sighting);
  // The same in the background. Not while it is busy.
  void reconcile_later(lifecycle::Sighting sighting);
  // Saves and stops it in the background, before the provider ends its machine.
  void evacuate();
  // In case the provider failed to apply the last change of its grant.
  Async<> reapply_grant(provider::Provider& provider);

  // The disk takes a walk, and the rest next to nothing.
  Async<Usage> measure(bool wants_disk);

  // For the free-space floor. `release` undoes a restraint that is still in force.
  Async<Result<>> restrain(Restraint how);
  Async<> release();
  void recall(Restraint how) {
    restraint_ = how;
    is_spared_rounds_ = true;
  }
  // While the result is held, `tell` is given the reason for each restraint.
  [[nodiscard]] std::shared_ptr<void> on_restraint(std::function<void(std::string)> tell);
  [[nodiscard]] std::optional<Restraint> restraint() const { return restraint_; }

  // Stores the new grant, and returns when it is in force.
  Async<Result<>> change_egress(const std::function<Result<Grants>(const Grants&)>& change);

  struct PortConnection {
    async::SharedStream stream;
    std::function<void()> on_traffic;
  };
  // Wakes the sandbox if need be.
  Async<Result<PortConnection>> connect_to(std::uint16_t port);

  [[nodiscard]] bool needs_round() const;
  Async<> do_round();

  // Makes /history's or /files' workspace if need be, for the caller to add to.
  Async<Result<workspace::Key>> open_feed(workspace::Kind kind);
  // Returns when a running machine has what was added. Starts none.
  Async<> deliver(workspace::Kind kind);

  // `path`, from the working directory unless it is absolute.
  [[nodiscard]] std::string resolve(const std::string& path) const;

  Async<Result<provider::MachineSpec>> machine_spec();

  Async<Result<>> set_e2b(std::string e2b);

  std::optional<Assignment> assignment;
  // What those protocols keep of it while this broker runs.
  std::shared_ptr<void> e2b_memory;
  std::map<std::string, std::int64_t> mcp_checkpoints;  // Each session's last.

  RecentCommands recent_commands;
  std::map<std::string, std::weak_ptr<async::Mutex>> shell_turns;
  struct ShellQueue {
    std::size_t commands = 0;
    std::size_t bytes = 0;
  } shell_queue;              // What waits for those turns.
  async::Mutex keyed_starts;  // Held while a command that has an Idempotency-Key starts.

 private:
  friend class Terms;

  using Answer = Result<lifecycle::Answer>;

  // One order, and what its steps leave for the caller.
  struct Errand {
    lifecycle::Order order;
    bool is_full = false;
    std::string idempotency_key;
    provider::Provider* provider = nullptr;
    provider::Capabilities can;
    std::optional<Report> report;
    std::optional<std::uint64_t> quiet_at;  // The folders' generation, if nothing was running.
    std::optional<store::SnapshotRecord> snapshot;
    std::vector<std::string> snapshots_in_making;
    std::optional<Error> start_error;
    bool may_use_prebuild = false;
    Hooks::Prebuild prebuild;
    std::shared_ptr<GuestClient> spare;  // Of a machine from the pool.
    Clock::time_point admitted;
    bool has_woken = false;
    bool is_urgent = false;  // It waits for no disk, and leaves its record to the journal.
  };

  Async<Result<>> wake();
  Async<Result<>> run_hooks(Access& access);
  [[nodiscard]] Failure gone() const;
  Async<Error> keep_after(Error error);

  // sandbox_orders.cpp. `carry_out` needs `turn_`.
  Async<Result<>> carry_out(Errand& errand);
  Async<> tell_of_wake();
  void publish_changes();
  void note_change();
  void wind_clock();
  void feel_pulse(lifecycle::Time now);
  static Async<> keep_time(Handle self);
  static Async<> do_what_is_due(Handle self);
  static Async<> stop_for_eviction(Handle self, lifecycle::Time run);

  // sandbox_steps.cpp
  Async<Answer> take(const lifecycle::Step& step, Errand& errand);
  Async<Answer> ask_provider(const lifecycle::Step& step, Errand& errand);
  Async<Result<>> admit(Errand& errand);
  Async<Answer> boot(const lifecycle::Step& step, Errand& errand);
  Async<Result<std::string>> choose_origin(const lifecycle::Step& step, Errand& errand);
  Async<Result<bool>> make_fresh(const provider::MachineSpec& machine, Errand& errand);
  [[nodiscard]] lifecycle::Sighting as_its_own(lifecycle::Sighting sighting) const;
  Async<Answer> take_snapshot(const std::string& id, Errand& errand);
  Async<Result<>> connect(Errand& errand);
  void adopt(Errand& errand);
  Async<> disconnect();
  void on_lost(const Error& error, bool was_noticed);
  Async<Result<>> commit(Errand& errand);
  Async<Answer> persist(lifecycle::Action action);
  Async<Result<>> erase(provider::Provider& provider);
  lifecycle::Breaker& breaker();

  Async<Result<>> match_providers_network(provider::Provider& provider);

  Context& context_;
  store::SandboxRecord record_;
  std::shared_ptr<const store::ImageRecord> image_;
  Folders folders_{context_, record_};
  Hooks hooks_{context_, record_};
  std::shared_ptr<Network> network_ = std::make_shared<Network>(context_, record_);
  async::Mutex granting_;
  async::Mutex changing_term_;
  lifecycle::Lifecycle lifecycle_;
  bool exists_ = true;
  async::Mutex turn_;  // Held through each order.

  std::shared_ptr<GuestClient> guest_;
  Gate::Place place_;
  State published_state_;
  std::optional<Woken> last_woken_;
  std::optional<Error> unreported_loss_;
  // A snapshot that has the files as they are, until the folders' generation is another.
  std::pair<std::string, std::optional<std::uint64_t>> quiet_snapshot_;
  bool is_being_copied_ = false;  // Its guest may be halted meanwhile.
  std::uint64_t wakes_tried_ = 0;
  Result<> last_try_;

  bool keeps_time_ = false;
  int orders_pending_ = 0;
  async::Event clock_changed_;
  std::uint64_t replies_at_pulse_ = 0;

  std::optional<std::uint64_t> disk_bytes_;
  Clock::time_point disk_stale_at_;
  std::optional<Restraint> restraint_;
  std::list<std::function<void(std::string)>> to_tell_of_restraint_;
  bool is_spared_rounds_ = false;  // From a restraint until there is room again.
};

}  // namespace berth::broker
