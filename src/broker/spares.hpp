#pragma once

#include <list>
#include <map>
#include <memory>

#include "broker/guest_client.hpp"
#include "store/store.hpp"

namespace berth::broker {

struct Context;

struct PoolOptions {
  std::size_t size = 2;  // For each kind. Zero is no pool.
  std::size_t max_kinds = 4;
  Milliseconds keep_for = std::chrono::minutes(10);
};

// The pool: machines that are made ahead of their sandboxes, like those that were started lately.
//
// A machine's id is its sandbox's, so a new sandbox takes on the id of a spare, and at its first
// start the machine itself. A spare has no row, so a later broker removes it as an orphan.
class Spares {
 public:
  Spares(Context& context, PoolOptions options) : context_(context), options_(options) {}

  // Gives a new sandbox the id and secret of a spare of its kind, if there is one.
  void lend(store::SandboxRecord& sandbox);

  // For a sandbox that needs this machine, made from nothing. Returns the guest of the spare that
  // it was lent; or null, and then there is no machine with its id.
  Async<std::shared_ptr<GuestClient>> take(const store::SandboxRecord& sandbox,
                                           const provider::MachineSpec& machine);
  // Destroys the spare that has this id, if there is one.
  Async<> discard(const std::string& id);

  // Keeps the spare that has this id, if there is one, from being taken, and replaces it.
  void spoil(const std::string& id);

  // Counts a start from nothing. The second of a kind makes that worth having spares of.
  void note_start(const store::SandboxRecord& sandbox, const provider::MachineSpec& machine);

  // Returns when no spare has that image, or with none, when there is no spare at all.
  Async<> clear(std::optional<std::string> image_id = {});

  [[nodiscard]] bool holds(const std::string& id) const { return spares_.contains(id); }
  [[nodiscard]] std::size_t ready() const;

 private:
  // What can be told of a sandbox's machine before that is started.
  struct Likeness {
    std::string provider;
    std::string image_id;
    std::string user;
    std::string folders;
    Settings settings;
    bool writable_root = false;
    bool is_open = false;
    bool wants_vm = false;

    bool operator==(const Likeness&) const = default;
  };

  struct Kind {
    Likeness likeness;
    provider::MachineSpec machine;  // As it was last asked for.
    std::size_t starts = 0;
    Clock::time_point last_start;
    bool is_tended = false;
    async::Event changed;
  };

  struct Spare {
    enum class State : std::uint8_t { in_making, ready, lent, going };

    std::shared_ptr<Kind> kind;
    provider::MachineSpec machine;
    std::shared_ptr<GuestClient> guest;
    State state = State::in_making;
    Clock::time_point lent_at;
  };

  static Likeness likeness_of(const store::SandboxRecord& sandbox);
  [[nodiscard]] std::size_t wanted_of(const Kind& kind) const;
  [[nodiscard]] bool is_spoilt(const Spare& spare) const;
  Async<> tend(std::shared_ptr<Kind> kind);
  Async<Result<>> make(const std::shared_ptr<Kind>& kind);

  Context& context_;
  PoolOptions options_;
  std::list<std::shared_ptr<Kind>> kinds_;  // The most recently started first.
  std::map<std::string, Spare> spares_;
  async::Event one_gone_;
};

}  // namespace berth::broker
