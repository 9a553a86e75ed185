#include "broker/builds/builds.hpp"

#include <algorithm>

#include "async/alarm.hpp"
#include "base/defer.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "broker/context.hpp"

namespace berth::broker {
namespace {

using store::BuildRecord;
using store::Store;

constexpr Milliseconds time_to_finalize = std::chrono::minutes(10);
constexpr Milliseconds context_patience = std::chrono::minutes(30);
constexpr std::ptrdiff_t max_unfinished_of_an_owner = 32;
constexpr std::size_t kept_of_an_owner = 100;

std::string in_words(Milliseconds duration) {
  if (duration.count() % 60'000 == 0) return format("{}m", duration.count() / 60'000);
  return format("{}s", static_cast<double>(duration.count()) / 1000);
}

}  // namespace

Milliseconds time_allowed(Milliseconds wanted, const lifecycle::Traits& traits) {
  if (!traits.max_lifetime) return wanted;
  const Milliseconds cap(*traits.max_lifetime);
  return std::min(wanted, cap - std::min(time_to_finalize, cap / 4));
}

Error Builds::interruption() {
  return {Errc::unavailable, "the broker stopped during the build; start it again"};
}

Builds::Handle Builds::remember(BuildRecord record) {
  std::string folder = format("{}/builds/{}", context_.home, record.artifact);
  std::vector<Handle>& builds = by_owner_[record.owner];
  return builds.emplace_back(std::make_shared<Build>(std::move(record), std::move(folder)));
}

Async<Result<>> Builds::load() {
  for (BuildRecord& record :
       CO_TRY(co_await context_.with_store([](Store& store) { return store.builds(); }))) {
    const Handle build = remember(std::move(record));
    if (build->is_over()) continue;
    // If the disk is too full for this, the next broker does it.
    build->record.phase = "interrupted";
    ignore(co_await end(*build, BuildState::failed, interruption().message));
  }
  co_return Result<>{};
}

Result<Builds::Handle> Builds::find(const std::string& owner, const std::string& id) const {
  for (const Handle& build : list(owner)) {
    if (build->record.id == id) return build;
  }
  return fail(Errc::not_found, "there is no build {}; `berth build ls` lists them", quote(id));
}

std::vector<Builds::Handle> Builds::list(const std::string& owner) const {
  const auto found = by_owner_.find(owner);
  if (found == by_owner_.end()) return {};
  return {found->second.rbegin(), found->second.rend()};
}

Builds::Handle Builds::with_artifact(const std::string& artifact) const {
  for (const auto& [owner, builds] : by_owner_) {
    for (const Handle& build : builds) {
      if (build->record.artifact == artifact) return build;
    }
  }
  return nullptr;
}

Builds::Handle Builds::using_image(const std::string& image_id) const {
  for (const auto& [owner, builds] : by_owner_) {
    for (const Handle& build : builds) {
      if (std::ranges::count(build->images_in_use, image_id) > 0) return build;
    }
  }
  return nullptr;
}

Builds::Handle Builds::newest_like(const BuildRecord& wanted,
                                   std::initializer_list<BuildState> states) const {
  for (const Handle& build : list(wanted.owner)) {
    const BuildRecord& record = build->record;
    const bool is_named_alike =
        wanted.kind == BuildKind::environment || record.image == wanted.image;
    if (record.kind == wanted.kind && record.provider == wanted.provider && is_named_alike &&
        record.fingerprint == wanted.fingerprint && std::ranges::count(states, record.state) > 0 &&
        (build->is_over() || !build->why_aborted())) {
      return build;
    }
  }
  return nullptr;
}

Result<> Builds::check_admitted(const std::string& provider) const {
  if (!context_.policy.paused_providers.contains(provider)) return {};
  return fail(Errc::prebuilds_paused,
              "builds and prebuilds are paused on the {0} provider; the operator opens it with "
              "`{0}_prebuilds_enabled: true` in berth.yaml",
              provider);
}

Result<Builds::Handle> Builds::queue(BuildRecord record, Milliseconds timeout, Work work) {
  if (record.kind != BuildKind::pull) TRY(check_admitted(record.provider));
  if (context_.is_draining)
    return fail(Errc::unavailable, "the broker is stopping; try again shortly");
  const auto is_unfinished = [](const Handle& build) { return !build->is_over(); };
  if (std::ranges::count_if(list(record.owner), is_unfinished) >= max_unfinished_of_an_owner) {
    return fail(Errc::busy, "an owner may have {} builds under way; wait for one, or cancel it",
                max_unfinished_of_an_owner);
  }
  record.id = random_hex(6);
  record.artifact = context_.identity + record.id;
  record.created_ms = unix_time_ms();
  if (record.kind == BuildKind::environment)
    record.image = format("{}@{}", record.agent, record.id);
  Handle build = remember(std::move(record));
  build->awaits_context =
      build->record.kind == BuildKind::environment || build->record.kind == BuildKind::image;
  async::spawn(run(build, timeout, std::move(work)));
  return build;
}

Async<> Builds::run(Handle build, Milliseconds timeout, Work work) {
  const Result<> done = co_await take_turn(*build, timeout, work);
  build->awaits_context = false;
  build->images_in_use.clear();
  work = nullptr;
  if (!done) {
    const Error error = build->why_aborted().value_or(done.error());
    if (context_.is_draining) build->record.phase = "interrupted";
    co_await build->close_log();
    ignore(co_await end(*build, BuildState::failed, error.message));
  }
  one_ended_.notify();
  ignore(co_await prune(build->record.owner, kept_of_an_owner));
}

// A member gets half of them at most.
bool Builds::has_place_for(const std::string& owner) const {
  const std::size_t places = context_.building.max_running;
  return running_.size() < places &&
         (owner == operator_owner || running_.count(owner) < std::max<std::size_t>(places / 2, 1));
}

Async<Result<>> Builds::take_turn(Build& build, Milliseconds timeout, const Work& work) {
  CO_TRY(co_await save(build.record));
  announce(build);
  const auto watch = build.on_abort([this] { one_ended_.notify(); });
  if (!co_await build.changed.until([&] { return !build.awaits_context || build.why_aborted(); },
                                    Clock::now() + context_patience)) {
    co_return fail(Errc::timeout, "nobody sent the build's context; deploy again");
  }
  co_await one_ended_.until(
      [&] { return has_place_for(build.record.owner) || build.why_aborted(); });
  if (build.why_aborted()) co_return Failure(*build.why_aborted());
  const auto place = running_.insert(build.record.owner);
  const Defer leave([&] { running_.erase(place); });
  const async::Alarm alarm(timeout, [&] {
    build.abort(
        {Errc::timeout, format("the build took longer than its timeout of {}", in_words(timeout))});
  });
  build.record.state = BuildState::building;
  build.record.started_ms = unix_time_ms();
  CO_TRY(co_await save(build.record));
  announce(build);
  co_return co_await work(build);
}

// By value, since the build goes on changing its own.
Async<Result<>> Builds::save(BuildRecord record) {
  co_return co_await context_.with_store([&](Store& store) { return store.put(record); });
}

Async<Result<>> Builds::make_ready(Build& build, const Commit& commit) {
  if (build.why_aborted()) co_return Failure(*build.why_aborted());
  co_await build.close_log();
  BuildRecord ready = build.record;
  ready.state = BuildState::ready;
  ready.phase.clear();
  ready.finished_ms = unix_time_ms();
  CO_TRY(co_await (commit ? commit(ready) : save(ready)));
  build.record = std::move(ready);
  announce(build);
  co_return Result<>{};
}

// Out of use at once, whether or not the row can be written.
Async<Result<>> Builds::end(Build& build, BuildState state, std::string error) {
  BuildRecord& record = build.record;
  if (!build.is_over()) record.finished_ms = unix_time_ms();
  record.state = state;
  record.error = std::move(error);
  const std::string name =
      record.kind == BuildKind::prebuild ? format("{}@{}", record.agent, record.id) : record.image;
  const store::CleanupRecord cleanup{
      record.artifact, record.artifact_kind, record.provider, record.owner, name, unix_time_ms()};
  const bool leaves_something = record.started_ms != 0 && !build.is_cleaned_up;
  const BuildRecord row = record;
  const auto saved = co_await context_.with_store([&](Store& store) {
    return context_.repository.freeing_transaction([&]() -> Result<> {
      if (leaves_something) TRY(store.put(cleanup));
      return store.put(row);
    });
  });
  if (saved && leaves_something) context_.cleanups.add(cleanup);
  announce(build);
  co_return saved;
}

Async<Result<>> Builds::supersede(Handle build) {
  if (build->record.state != BuildState::ready) co_return Result<>{};
  co_return co_await end(*build, BuildState::superseded, "");
}

Async<Result<>> Builds::reject(Handle build, const Error& why) {
  const bool wanted_room = why.code == Errc::no_space || why.code == Errc::busy ||
                           why.code == Errc::too_large || why.code == Errc::quota_exceeded;
  if (build->record.state != BuildState::ready || wanted_room) co_return Result<>{};
  build->record.phase = "boot";
  co_return co_await end(*build, BuildState::failed, format("it would not boot: {}", why.message));
}

void Builds::announce(Build& build) {
  const BuildRecord& record = build.record;
  json::Object details{{"build", record.id}, {"kind", name_of(record.kind)}};
  if (!record.agent.empty()) details["agent"] = record.agent;
  context_.journal.announce({.owner = record.owner,
                             .type = format("build.{}", name_of(record.state)),
                             .details = json::serialize(details)});
  log::info("build", {{"id", record.id},
                      {"owner", record.owner},
                      {"kind", name_of(record.kind)},
                      {"provider", record.provider},
                      {"state", name_of(record.state)}});
  build.note_change();
}

Async<> Builds::abort_all(const std::optional<std::string>& owner, const Error& why,
                          Clock::time_point deadline) {
  std::vector<Handle> doomed;
  for (const auto& [name, builds] : by_owner_) {
    if (!owner || name == *owner) doomed.insert(doomed.end(), builds.begin(), builds.end());
  }
  for (const Handle& build : doomed) build->abort(why);
  co_await one_ended_.until([&] { return std::ranges::all_of(doomed, &Build::is_over); }, deadline);
}

Async<Result<>> Builds::prune(const std::string& owner, std::size_t kept) {
  for (std::size_t seen = 0; const Handle& build : list(owner)) {
    if (build->record.state < BuildState::failed || ++seen <= kept || build->users > 0) continue;
    CO_TRY(co_await async::offload(async::Lane::blocking,
                                   [&] { return remove_tree(AT_FDCWD, build->folder()); }));
    CO_TRY(co_await context_.with_store([&](Store& store) { return store.erase(build->record); }));
    std::erase(by_owner_[owner], build);
  }
  co_return Result<>{};
}

}  // namespace berth::broker
