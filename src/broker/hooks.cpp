#include "broker/hooks.hpp"

#include <algorithm>

#include "base/defer.hpp"
#include "base/text.hpp"
#include "broker/builds/steps.hpp"
#include "broker/files.hpp"
#include "crypto/key.hpp"
#include "profile/json.hpp"

namespace berth::broker {
namespace {

using store::HookRun;
using store::HooksDue;

constexpr std::size_t kept_log_bytes = 64 * kib;
constexpr std::size_t quoted_lines = 10;
constexpr std::size_t quoted_bytes = 2 * kib;

std::string sentence_for(const HookRun& run) {
  const bool is_hook = run.phase == "setup" || run.phase == "start";
  return format("the {} phase of {} failed: {} {}", run.phase, quote(run.repository),
                is_hook ? format(".berth/{}.sh", run.phase) : "git", run.failure);
}

std::string last_lines_of(std::string_view log) {
  log = trim(log.substr(log.size() - std::min(log.size(), quoted_bytes)));
  const auto lines = split(log, '\n');
  std::string text;
  for (const std::string_view line : std::span(lines).last(std::min(lines.size(), quoted_lines))) {
    std::string plain(line);
    std::ranges::replace(plain, '\t', ' ');
    if (!trim(plain).empty()) text += format("\n  {}", printable(plain));
  }
  return text;
}

}  // namespace

std::string prebuild_key(const Context& context, const store::ProfileRecord& profile,
                         const SandboxSpec& spec, const std::string& image_id) {
  const std::string holder = Secrets::holder(profile.owner, profile.agent);
  SandboxRequest inputs{.image = image_id,
                        .writable_root = spec.writable_root,
                        .user = spec.user,
                        .working_directory = to_utf8(spec.workspace.path),
                        .env = profile.spec.env,
                        .agent = spec.agent,
                        .repositories = spec.repositories};
  inputs.env.merge(context.secrets.placeholders(holder, profile.spec.forward_env));
  inputs.env.merge(context.secrets.placeholders(holder, profile.spec.secrets));
  return crypto::sha256_hex(json::serialize(view_of_profile(inputs)));
}

// One pass through the phases. A step that fails is `hook_failed`; any other error is the
// machine's.
class Hooks::Run {
 public:
  Run(Hooks& hooks, Sandbox& sandbox, const Access& access)
      : hooks_(hooks), sandbox_(sandbox), access_(access) {}

  Async<Result<>> prepare() {
    HooksDue due = hooks_.record_.hooks.due;
    if (const Prebuild seed = std::exchange(hooks_.seed_, nullptr);
        seed && CO_TRY(co_await plant(seed))) {
      due = HooksDue::refresh;
    }
    if (due == HooksDue::fetch) co_return co_await for_each(Phase::fetch);
    CO_TRY(co_await for_each(due == HooksDue::setup ? Phase::clone : Phase::refresh));
    if (due == HooksDue::refresh && !has_moved_) co_return Result<>{};
    if (has_moved_) hooks_.context_.prebuilds_due.notify();
    co_return co_await for_each(Phase::setup);
  }

  Async<Result<>> for_each(Phase phase) {
    for (int index = 0; const GitRepository& repository : sandbox_.spec().repositories) {
      const Step step = step_for(phase, repository, sandbox_.spec());
      CO_TRY(co_await take(step, format("{}-{}", step.phase, ++index), phase == Phase::refresh));
    }
    co_return Result<>{};
  }

 private:
  // Says whether the prebuild's files are now in place.
  Async<Result<bool>> plant(Prebuild seed) {
    const SandboxSpec& spec = sandbox_.spec();
    const std::string files = seed->folder() + "/files";
    auto planted = co_await unpack_tar(access_.guest, spec.user, files + "/workspace.tar",
                                       format("{}/{}", spec.workspace.path, seed_folder));
    if (planted)
      planted = co_await unpack_tar(access_.guest, spec.user, files + "/work.tar", "/work");
    if (planted) planted = co_await take(seeding_step(spec), "prebuild", false);
    if (planted) co_return true;
    if (is_interrupted()) CO_TRY(planted);
    ignore(co_await hooks_.context_.builds.reject(
        hooks_.context_.builds.with_artifact(seed->record.artifact), planted.error()));
    CO_TRY(co_await hooks_.save({HooksDue::setup, true}));
    co_return false;
  }

  [[nodiscard]] bool is_interrupted() const {
    return access_.guest->why_closed() || !sandbox_.lifecycle().is_awake() ||
           sandbox_.lifecycle().is_closing();
  }

  Async<Result<>> take(const Step& step, std::string id, bool may_move) {
    const auto task = begin_hook(sandbox_, access_, step.command, std::move(id));
    hooks_.current_step_ = format("the {} phase of {}", step.phase, quote(step.repository));
    const Defer end([this] { hooks_.current_step_.clear(); });
    HeadAndTail log(kept_log_bytes);
    const auto outcome = co_await follow(
        *task, [&](wire::Stream /*stream*/, std::string_view bytes) -> Async<Result<>> {
          log.append(bytes);
          co_return Result<>{};
        });
    if (is_interrupted()) {
      co_return fail(Errc::conflict,
                     "the sandbox was stopped in its {} phase; the next call starts it again",
                     step.phase);
    }
    const bool moved = may_move && outcome && outcome->reason == wire::Reason::exited &&
                       outcome->exit_code == has_moved;
    has_moved_ = has_moved_ || moved;
    HookRun run{step.phase, step.repository, "",
                outcome ? static_cast<std::int64_t>(outcome->duration_ms) : 0, log.kept()};
    if (!outcome) run.failure = format("could not be run: {}", outcome.error().message);
    if (outcome && !moved) run.failure = describe_failure(*outcome, sandbox_, task->made_ms());
    if (may_move && !run.failure.empty()) {
      run.failure +=
          ", so the files are as the prebuild had them; to catch up, run `git pull` and setup.sh";
    }
    co_await keep(run);
    if (run.failure.empty() || step.is_optional) co_return Result<>{};
    co_return fail(Errc::hook_failed, "{}{}", sentence_for(run), last_lines_of(run.log));
  }

  Async<> keep(const HookRun& run) {
    hooks_.runs_.resize(taken_++);
    hooks_.runs_.push_back(run);
    ignore(co_await hooks_.context_.with_store(
        [&](store::Store& store) { return store.put(sandbox_.record().key(), taken_, run); }));
  }

  Hooks& hooks_;
  Sandbox& sandbox_;
  const Access& access_;
  std::int64_t taken_ = 0;
  bool has_moved_ = false;
};

Hooks::Prebuild Hooks::find_prebuild() const {
  const SandboxSpec& spec = record_.spec;
  const Profiles::Handle profile = context_.profiles.find(record_.owner, spec.agent);
  if (!profile || !profile->prebuilds || !context_.builds.check_admitted(spec.provider))
    return nullptr;
  const Build::Handle build = context_.builds.newest_like(
      {.owner = record_.owner,
       .kind = BuildKind::prebuild,
       .provider = spec.provider,
       .fingerprint = prebuild_key(context_, *profile, spec, record_.image_id)},
      {BuildState::ready});
  if (!build) return nullptr;
  ++build->users;
  return {build.get(), [build, &cleanups = context_.cleanups](Build* /*same*/) {
            --build->users;
            cleanups.wake();
          }};
}

Async<Result<>> Hooks::save(store::HooksRecord hooks) {
  CO_TRY(co_await context_.with_store([&](store::Store& store) {
    return context_.repository.freeing_transaction(
        [&] { return store.put_hooks(record_.key(), hooks); });
  }));
  record_.hooks = std::move(hooks);
  co_return Result<>{};
}

Async<Result<>> Hooks::note_fresh_boot(Prebuild prebuild) {
  if (record_.spec.repositories.empty()) co_return Result<>{};
  ++boots_;
  const bool is_in_place =
      prebuild && prebuild->record.artifact_kind == store::ArtifactKind::snapshot;
  seed_ = is_in_place ? nullptr : prebuild;
  co_return co_await save({is_in_place ? HooksDue::refresh : HooksDue::setup, true,
                           prebuild ? prebuild->record.id : ""});
}

// A refresh discards changes, so it is only ever done in the boot that it was meant for.
Async<Result<>> Hooks::note_restore() {
  if (record_.spec.repositories.empty()) co_return Result<>{};
  ++boots_;
  seed_ = nullptr;
  before_restore_ = record_.hooks;
  const bool is_set_up = record_.hooks.due == HooksDue::fetch;
  co_return co_await save(
      {is_set_up ? HooksDue::fetch : HooksDue::setup, true, record_.hooks.prebuild});
}

Async<Result<>> Hooks::undo_restore() {
  if (record_.spec.repositories.empty()) co_return Result<>{};
  co_return co_await save(before_restore_);
}

Async<Result<>> Hooks::run(Sandbox& sandbox, const Access& access) {
  const auto turn = co_await running_.lock();
  if (!are_pending()) co_return outcome_;
  if (access.guest->why_closed()) co_return Result<>{};  // The caller goes round again.
  const std::uint64_t boot = boots_;
  Run run(*this, sandbox, access);
  const Result<> prepared = co_await run.prepare();
  const Result<> ended = prepared ? co_await run.for_each(Phase::start) : prepared;
  if (boot != boots_ || (!ended && ended.error().code != Errc::hook_failed)) co_return ended;

  outcome_ = ended;
  CO_TRY(
      co_await save({prepared ? HooksDue::fetch : HooksDue::setup, false, record_.hooks.prebuild}));
  if (!ended) context_.journal.announce(record_, "hook.failed", {{"phase", runs_.back().phase}});
  co_return ended;
}

std::vector<std::string> Hooks::notes() const {
  std::vector<std::string> notes;
  for (const HookRun& run : are_pending() ? std::span<const HookRun>() : runs_) {
    if (run.failure.empty()) continue;
    notes.push_back(format("{}. `berth logs {} --hooks` has its output{}", sentence_for(run),
                           record_.name,
                           run.phase == "fetch" ? "" : ", and the next boot tries again"));
  }
  return notes;
}

}  // namespace berth::broker
