#include "broker/floor.hpp"

#include <sys/statvfs.h>

#include <algorithm>

#include "base/defer.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "broker/floor_survey.hpp"

namespace berth::broker {
namespace {

using Handle = Sandboxes::Handle;

constexpr const char* restrained_event = "sandbox.restrained";
constexpr Milliseconds survey_patience = Seconds(5);
constexpr Milliseconds restraint_patience{250};

struct Space {
  std::uint64_t free = UINT64_MAX;
  std::uint64_t floor = 0;
};

// A file system that will not say is taken to have room.
Space space_of(const Context& context) {
  Space space{.floor = context.policy.free_space_floor};
  struct statvfs disk{};
  if (::statvfs(context.home.c_str(), &disk) != 0 || disk.f_blocks == 0) return space;
  space.free = disk.f_bavail * disk.f_frsize;
  for (const auto& [name, provider] : context.providers) {
    space.free -= std::min(space.free, provider->unsettled_bytes());
  }
  if (space.floor == 0) space.floor = default_floor(disk.f_blocks * disk.f_frsize);
  return space;
}

// The ids of the owner's sandboxes that have not run since they were restrained.
Result<std::set<std::string>> last_restrained(store::Store& store, const std::string& owner) {
  std::set<std::string> ids;
  for (std::int64_t after = 0;;) {
    const auto events = TRY(store.events(owner, after, 1000));
    if (events.empty()) return ids;
    for (const store::EventRecord& event : events) {
      if (event.type == restrained_event) ids.insert(event.sandbox_id);
      if (event.type == "sandbox.running" || event.type == "sandbox.paused") {
        ids.erase(event.sandbox_id);
      }
    }
    after = events.back().number;
  }
}

class Guard {
 public:
  Guard(Context& context, Sandboxes& sandboxes)
      : context_(context), sandboxes_(sandboxes), rules_(space_of(context).floor) {}

  Async<> run() {
    co_await recall_restraints();
    for (;;) {
      const std::uint64_t free = free_now();
      tell_of_change(free);
      if (rules_.has_recovered(free)) release_all();
      if (!context_.is_draining && rules_.wants_survey(free)) {
        co_await survey(free);
      } else {
        co_await rest(free);
      }
    }
  }

 private:
  [[nodiscard]] std::uint64_t free_now() const { return space_of(context_).free; }

  [[nodiscard]] std::vector<Handle> all_that_are(State state) const {
    std::vector<Handle> sandboxes = sandboxes_.all();
    std::erase_if(sandboxes, [&](const Handle& sandbox) {
      return sandbox->state() != state || under_way_.contains(sandbox);
    });
    return sandboxes;
  }

  // The events tell an earlier broker's pauses from a user's.
  Async<> recall_restraints() {
    std::map<std::string, std::vector<Handle>> by_owner;
    for (const Handle& sandbox : all_that_are(State::paused)) {
      by_owner[sandbox->record().owner].push_back(sandbox);
    }
    for (const auto& [owner, paused] : by_owner) {
      const auto ids = co_await context_.with_store(
          [&](store::Store& store) { return last_restrained(store, owner); });
      for (const Handle& sandbox : paused) {
        if (!ids || !ids->contains(sandbox->record().id)) continue;
        if (sandbox->state() == State::paused) sandbox->recall(Restraint::pause);
        restrained_[sandbox->record().id] = sandbox;
      }
    }
  }

  Async<> rest(std::uint64_t free) {
    const Milliseconds pause = rules_.time_to_next_look(free, true);
    const Milliseconds longer = rules_.time_to_next_look(free, false);
    if (longer > pause && is_at_rest()) {
      co_await context_.sandbox_woke.wait(Clock::now() + longer);
    } else {
      co_await async::sleep(pause);
    }
  }

  // There may be too many sandboxes to go through at each look, so a "no" holds for a while.
  bool is_at_rest() {
    if (Clock::now() < restless_until_) return false;
    if (under_way_.empty() && all_that_are(State::running).empty()) return true;
    restless_until_ = Clock::now() + Seconds(1);
    return false;
  }

  void tell_of_change(std::uint64_t free) {
    if (is_low_ ? !rules_.has_recovered(free) : !rules_.is_below(free)) return;
    is_low_ = !is_low_;
    const auto bytes = static_cast<std::int64_t>(free);
    if (is_low_) log::warning("disk_low", {{"freeBytes", bytes}});
    if (!is_low_) log::info("disk_recovered", {{"freeBytes", bytes}});
    context_.journal.announce({.owner = std::string(operator_owner),
                               .type = is_low_ ? "disk.low" : "disk.recovered",
                               .details = json::serialize(json::Object{{"freeBytes", bytes}})});
  }

  Async<> survey(std::uint64_t free) {
    const std::vector<Handle> running = all_that_are(State::running);
    surveyor_.begin(running);
    // A slow walk is given up on before the writer has taken much more.
    const auto deadline = Clock::now() + survey_patience;
    while (!co_await surveyor_.wait(Clock::now() + Milliseconds(10))) {
      if (Clock::now() >= deadline || free_now() < free - (free / 8)) break;
    }
    const auto verdict = rules_.judge(free, surveyor_.writers());
    if (verdict.empty()) co_return;

    for (const Handle& sandbox : running) {
      const auto found = verdict.find(sandbox->record().id);
      if (found == verdict.end()) continue;
      under_way_.insert(sandbox);
      async::spawn(restrain(sandbox, found->second));
    }
    // One that is in the middle of a long order must not keep the others unwatched.
    co_await one_ended_.until([this] { return under_way_.empty(); },
                              Clock::now() + restraint_patience);
    rules_.note_restrained(free_now());
  }

  Async<> restrain(Handle sandbox, Restraint how) {
    const Defer end([&] {
      under_way_.erase(sandbox);
      one_ended_.notify();
    });
    const store::SandboxRecord& record = sandbox->record();
    if (const auto done = co_await sandbox->restrain(how); !done) {
      log::warning("sandbox_not_restrained",
                   {{"sandbox", record.name}, {"error", done.error().message}});
      co_return;
    }
    std::erase_if(restrained_, [](const auto& entry) { return entry.second.expired(); });
    restrained_[record.id] = sandbox;
    const auto free = static_cast<std::int64_t>(free_now());
    log::warning("sandbox_restrained",
                 {{"sandbox", record.name}, {"action", name_of(how)}, {"freeBytes", free}});
    context_.journal.announce(record, restrained_event,
                              {{"action", name_of(how)}, {"freeBytes", free}});
  }

  void release_all() {
    if (context_.is_draining) return;
    for (const auto& [id, weak] : std::exchange(restrained_, {})) {
      if (Handle sandbox = weak.lock()) async::spawn(release(std::move(sandbox)));
    }
  }

  static Async<> release(Handle sandbox) { co_await sandbox->release(); }

  Context& context_;
  Sandboxes& sandboxes_;
  FloorRules rules_;
  Surveyor surveyor_{context_};
  bool is_low_ = false;
  Clock::time_point restless_until_;
  std::map<std::string, std::weak_ptr<Sandbox>> restrained_;
  std::set<Handle> under_way_;
  async::Event one_ended_;
};

}  // namespace

Result<> check_floor(const Context& context, std::uint64_t more) {
  const auto [free, floor] = space_of(context);
  if (free >= floor + more) return {};
  return fail(Errc::no_space,
              "the broker's disk has {} free, and makes no sandbox below its free_space_floor of "
              "{}. Remove sandboxes, snapshots or images, or run `berth workspace gc`; or the "
              "operator can free space, or lower that floor in berth.yaml",
              human_size(free), human_size(floor));
}

Async<> guard_floor(Context& context, Sandboxes& sandboxes) {
  co_await Guard(context, sandboxes).run();
}

}  // namespace berth::broker
