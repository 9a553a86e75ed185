#pragma once

#include "broker/builds/workshop.hpp"

namespace berth::broker {

// When a prebuild is made again. `newest` is the last try, whatever became of it.
struct PrebuildHistory {
  const store::BuildRecord* serving = nullptr;
  const store::BuildRecord* newest = nullptr;
  std::optional<std::int64_t> every_ms;
};
bool is_due(const PrebuildHistory& history, std::int64_t now_ms, std::int64_t poll_ms);

// Keeps a machine's worth of cloned and set-up files ready for each agent that wants one.
class Prebuilds {
 public:
  Prebuilds(Context& context, Images& images, Sandboxes& sandboxes)
      : context_(context), images_(images), sandboxes_(sandboxes) {}

  Async<> run_for_ever();

  // Queues one now, unless one is under way.
  Async<Result<Build::Handle>> request(Profiles::Handle profile);
  // Supersedes those that no longer fit the profile, and queues one if it is due. Asks no remote.
  Async<Result<>> settle(Profiles::Handle profile);

  // Ends a look at the agent's branches that is under way.
  Async<> interrupt_poll(const std::string& owner, const std::string& agent);

  struct Status {
    bool is_paused = false;
    Build::Handle serving;
    Build::Handle newest;
  };
  [[nodiscard]] Status status_of(const store::ProfileRecord& profile) const;

 private:
  struct Order {
    Sandboxes::Plan plan;
    store::BuildRecord wanted;
  };

  Async<Result<Order>> order_for(const store::ProfileRecord& profile);
  Result<Build::Handle> queue(const Order& order);
  Async<> poll_all_of(std::string owner);
  Async<Result<>> poll(Profiles::Handle profile);
  Async<Result<>> make(Build& build, const Sandboxes::Plan& plan);
  Async<Result<>> capture(Build& build, Workshop& workshop);
  Async<Result<>> supersede_all_but(const store::ProfileRecord& profile, const Build::Handle& kept);

  Context& context_;
  Images& images_;
  Sandboxes& sandboxes_;

  // Each owner's agents are polled in turn, so a slow remote holds up nobody else's.
  struct Polling {
    bool is_due_again = false;
    Sandboxes::Handle sandbox;
  };
  std::map<std::string, Polling> polling_;
  std::int64_t rounds_ = 0;
};

}  // namespace berth::broker
