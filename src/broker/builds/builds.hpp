#pragma once

#include <map>
#include <set>

#include "broker/builds/build.hpp"
#include "provider/provider.hpp"
#include "store/store.hpp"

namespace berth::broker {

struct Context;

struct BuildOptions {
  Milliseconds timeout = std::chrono::minutes(30);
  std::size_t max_running = 2;
  Milliseconds poll_interval = std::chrono::minutes(5);
};

// How long a build may take, so that what it made can still be saved before its machine is ended.
Milliseconds time_allowed(Milliseconds wanted, const lifecycle::Traits& traits);

// The one lifecycle of every build: queued, building, and then ready or failed; and superseded once
// what it made is no longer wanted. What a build may leave at a provider has its id before it
// begins, and goes to the cleanup queue with the row that says that it failed or is superseded.
class Builds {
 public:
  using Handle = Build::Handle;
  // It ends with `make_ready`, or fails.
  using Work = std::function<Async<Result<>>(Build&)>;

  explicit Builds(Context& context) : context_(context) {}

  // Fails the builds that the last broker was in the middle of.
  Async<Result<>> load();

  [[nodiscard]] Result<Handle> find(const std::string& owner, const std::string& id) const;
  [[nodiscard]] std::vector<Handle> list(const std::string& owner) const;  // Newest first.
  [[nodiscard]] Handle with_artifact(const std::string& artifact) const;
  [[nodiscard]] Handle using_image(const std::string& image_id) const;

  // The newest that is of the same thing, and is in one of these states. Null if there is none.
  [[nodiscard]] Handle newest_like(const store::BuildRecord& wanted,
                                   std::initializer_list<BuildState> states) const;

  // Fails with `prebuilds_paused` unless the provider is open.
  [[nodiscard]] Result<> check_admitted(const std::string& provider) const;

  // Never suspends, so whoever asks next finds it.
  Result<Handle> queue(store::BuildRecord record, Milliseconds timeout, Work work);

  // The row is written with `commit`, which must put it on disk before it makes anything visible.
  using Commit = std::function<Async<Result<>>(const store::BuildRecord&)>;
  Async<Result<>> make_ready(Build& build, const Commit& commit = {});

  // These do nothing unless it is ready.
  Async<Result<>> supersede(Handle build);
  // For a prebuild that would not boot. One sandbox's want of room does not count against it.
  Async<Result<>> reject(Handle build, const Error& why);

  static Error interruption();
  // Gives up those that are under way, the owner's or else all, and waits for them to end.
  Async<> abort_all(const std::optional<std::string>& owner, const Error& why,
                    Clock::time_point deadline = async::never);
  // Erases all but the newest `kept` of the owner's that have failed or are superseded.
  Async<Result<>> prune(const std::string& owner, std::size_t kept);

 private:
  Async<> run(Handle build, Milliseconds timeout, Work work);
  [[nodiscard]] bool has_place_for(const std::string& owner) const;
  Async<Result<>> take_turn(Build& build, Milliseconds timeout, const Work& work);
  Async<Result<>> save(store::BuildRecord record);
  Async<Result<>> end(Build& build, BuildState state, std::string error);
  void announce(Build& build);
  Handle remember(store::BuildRecord record);

  Context& context_;
  std::map<std::string, std::vector<Handle>> by_owner_;  // Oldest first.
  std::multiset<std::string> running_;                   // Their owners.
  async::Event one_ended_;
};

}  // namespace berth::broker
