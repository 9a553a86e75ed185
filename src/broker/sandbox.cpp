#include "broker/sandbox.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"
#include "broker/floor.hpp"
#include "broker/snapshots.hpp"
#include "workspace/manage.hpp"

namespace berth::broker {
namespace {

using lifecycle::Goal;
using store::Store;

// Measuring reads every folder, and polling may take up only this part of the time.
constexpr int disk_measuring_share = 10;
constexpr Milliseconds measuring_patience = Seconds(1);

lifecycle::Terms terms_of(const Context& context, const store::SandboxRecord& record,
                          const Folders& folders) {
  const LifecycleOptions& options = context.lifecycle;
  return {.idle = record.spec.idle_timeout_ms ? record.spec.idle_timeout_ms : options.idle_ms,
          .lifetime = record.spec.settings.sandbox_timeout_ms,
          .heartbeat_interval = options.heartbeat_interval.count(),
          .saves_before_removal = folders.outlive_sandbox(),
          .is_ephemeral = record.ephemeral,
          .snapshot_prefix = context.identity,
          .seed = parse_number<std::uint64_t>(random_hex(8), 16).value_or(0)};
}

}  // namespace

Sandbox::Sandbox(Context& context, store::SandboxRecord record,
                 std::shared_ptr<const store::ImageRecord> image, lifecycle::Record life,
                 lifecycle::Presence presence, const lifecycle::Traits& traits)
    : context_(context),
      record_(std::move(record)),
      image_(std::move(image)),
      lifecycle_(std::move(life), presence, terms_of(context, record_, folders_), traits,
                 unix_time_ms()),
      published_state_(state()) {}

Failure Sandbox::gone() const {
  return fail(Errc::sandbox_not_found, "the sandbox {} has been removed", quote(record_.name));
}

std::string Sandbox::resolve(const std::string& path) const {
  return path.starts_with('/') ? path : format("{}/{}", spec().working_directory, path);
}

StringMap Sandbox::variables() const {
  StringMap variables = spec().env;
  variables.merge(context_.secrets.unseal_variables(record_.owner, spec().sealed_env));
  const std::string holder = Secrets::holder(record_);
  variables.merge(assignment ? context_.secrets.placeholders(holder, spec().secrets)
                             : context_.secrets.variables(holder, spec().secrets));
  variables.merge(network_->variables());
  // A build gets none, since they could end up in what it makes.
  if (const auto provider = context_.provider(spec().provider); provider && !assignment) {
    for (const auto& [name, value] : (*provider)->variables()) {
      variables.merge(context_.secrets.variables(holder, {name}));
      variables.emplace(name, value);
    }
  }
  return variables;
}

Async<Result<>> Sandbox::set_e2b(std::string e2b) {
  CO_TRY(co_await context_.with_store(
      [&](Store& store) { return store.put_e2b(record_.key(), e2b); }));
  record_.e2b = std::move(e2b);
  co_return Result<>{};
}

bool Sandbox::is_giving_up_lease() const {
  return is_busy() && (lifecycle_.is_closing() || state() == State::stopping);
}

Async<Result<>> Sandbox::enrol(Context& context, std::span<const Handle> sandboxes,
                               const std::function<Result<>(Store&)>& first) {
  std::vector<async::Mutex::Guard> turns;
  std::vector<store::SandboxRecord> records;  // Copies, since a term may end without a turn.
  std::vector<lifecycle::Record> lives;
  for (const Handle& sandbox : sandboxes) {
    turns.push_back(co_await sandbox->turn_.lock());
    records.push_back(sandbox->record_);
    lives.push_back(sandbox->lifecycle_.record());
  }
  std::vector<std::vector<std::string>> to_attach(sandboxes.size());
  auto saved = co_await context.with_store([&](Store& store) {
    return store.catalog().transaction([&]() -> Result<> {
      if (first) TRY(first(store));
      for (std::size_t index = 0; index < sandboxes.size(); ++index) {
        const store::SandboxRecord& record = records[index];
        TRY(store.insert(record));
        if (lives[index] != lifecycle::Record{}) TRY(store.put(record.key(), lives[index]));
        to_attach[index] = TRY(workspace::enrol(context.repository, record));
      }
      return {};
    });
  });
  for (std::size_t index = 0; index < sandboxes.size(); ++index) {
    sandboxes[index]->exists_ = saved.has_value();
    sandboxes[index]->folders_.note_created(to_attach[index]);
  }
  co_return saved;
}

Async<bool> Sandbox::exists() {
  const auto turn = co_await turn_.lock();
  co_return exists_;
}

Async<Result<>> Sandbox::wake() {
  const std::uint64_t tried_before = wakes_tried_;
  const auto turn = co_await turn_.lock();
  if (!exists_ || is_removing()) co_return gone();
  if (auto loss = std::exchange(unreported_loss_, std::nullopt)) co_return Failure(*loss);
  if (lifecycle_.is_ready()) co_return Result<>{};
  if (wakes_tried_ != tried_before && !last_try_) co_return last_try_;

  Errand errand{.order{Goal::wake}, .may_use_prebuild = true};
  last_try_ = co_await carry_out(errand);
  if (!last_try_ && errand.prebuild) {
    const Error error = errand.start_error.value_or(last_try_.error());
    Errand plain{{Goal::wake}};
    last_try_ = co_await carry_out(plain);
    // If the image will not boot either, the prebuild is not to blame.
    if (last_try_) ignore(co_await context_.builds.reject(errand.prebuild, error));
  }
  ++wakes_tried_;
  co_return last_try_;
}

Async<Result<Access>> Sandbox::open() {
  CO_TRY(context_.allowed_provider(spec().provider));
  // From now on, so that an idle stop cannot come between the wake and the work.
  lifecycle_.begin_use(unix_time_ms());
  const auto end_use = [self = shared_from_this()](void* /*nothing*/) {
    self->lifecycle_.end_use(unix_time_ms());
    self->note_change();
  };
  Access access{.activity{.hold{nullptr, end_use}}};

  // A stop that begins while the folders are updated makes this go round again.
  constexpr int most_rounds = 8;
  const auto is_ready = [&] {
    return access.guest && access.guest == guest_ && lifecycle_.is_ready() && !hooks_.are_pending();
  };
  for (int round = 0; !is_ready(); ++round) {
    if (round == most_rounds) {
      co_return fail(Errc::conflict,
                     "the sandbox keeps being stopped as soon as it has started; if its "
                     "sandboxTimeoutMs is that short, create one with a longer");
    }
    if (!lifecycle_.is_ready() || unreported_loss_) {
      const std::int64_t before = last_woken_ ? last_woken_->time_ms : 0;
      CO_TRY(co_await wake());
      if (last_woken_ && last_woken_->time_ms != before) access.woken = last_woken_;
    }
    access.guest = guest_;
    if (access.guest && !network_->is_ready()) co_await network_->prepare();
    if (access.guest && !folders_.is_current()) {
      const auto updated = co_await folders_.bring_up_to_date(access.guest);
      if (!updated && (access.guest == guest_ || state() != State::stopping)) CO_TRY(updated);
    }
    if (access.guest && lifecycle_.is_ready() && hooks_.are_pending())
      CO_TRY(co_await run_hooks(access));
  }
  CO_TRY(access.guest->check_room());
  folders_.note_use();
  note_change();
  co_return access;
}

Async<Result<>> Sandbox::run_hooks(Access& access) {
  folders_.note_use();
  const Result<> ran = co_await hooks_.run(*this, access);
  folders_.note_use();
  if (access.woken) std::ranges::move(hooks_.notes(), std::back_inserter(access.woken->notes));
  co_return ran;
}

Async<Result<Woken>> Sandbox::start() {
  unreported_loss_.reset();
  const Access access = CO_TRY(co_await open());
  co_return access.woken.value_or(Woken{.time_ms = unix_time_ms()});
}

Access Sandbox::look_in() {
  return {guest_, {.renew = [self = shared_from_this()] { self->keep_alive(); }}};
}

void Sandbox::keep_alive() {
  if (!lifecycle_.is_awake()) return;
  lifecycle_.note_activity(unix_time_ms());
  note_change();
}

Async<Result<>> Sandbox::pause() {
  const auto turn = co_await turn_.lock();
  if (restraint_ == Restraint::pause) {
    restraint_.reset();  // It is the caller's pause from now on, also for the next broker.
    context_.journal.announce(record_, "sandbox.paused");
  }
  if (state() == State::running && lifecycle_.traits().pause_fills_disk)
    CO_TRY(check_floor(context_));
  Errand errand{{Goal::pause}};
  co_return co_await carry_out(errand);
}

Async<Result<Report>> Sandbox::stop() {
  const auto turn = co_await turn_.lock();
  Errand errand{{Goal::stop}};
  CO_TRY(co_await carry_out(errand));
  unreported_loss_.reset();
  co_return errand.report.value_or(Report{});
}

Async<Result<Report>> Sandbox::checkpoint(bool is_full) {
  const auto turn = co_await turn_.lock();
  Errand errand{{Goal::checkpoint}, is_full};
  const Result<> done = co_await carry_out(errand);
  if (!errand.report) {
    CO_TRY(done);
    co_return co_await folders_.describe();
  }
  // Trouble with an agent's folder must not hide that the workspace was saved.
  if (folders_.workspace() != nullptr && errand.report->folders.front().error) {
    co_return Failure(*errand.report->folders.front().error);
  }
  co_return *errand.report;
}

Async<Result<store::SnapshotRecord>> Sandbox::snapshot(const std::string& idempotency_key) {
  const auto turn = co_await turn_.lock();
  if (record_.ephemeral) {
    co_return fail(Errc::invalid_request,
                   "the sandbox of a `berth run` has no snapshots; use one from `berth create`");
  }
  if (!idempotency_key.empty()) {
    for (const auto& kept : CO_TRY(co_await list_snapshots(context_, record_))) {
      if (kept.idempotency_key == idempotency_key) co_return kept;
    }
  }
  const bool is_behind =
      !lifecycle_.is_awake() && CO_TRY(co_await context_.with_store([this](Store& /*store*/) {
        return workspace::is_behind(context_.repository, record_);
      }));
  const bool is_unchanged = folders_.is_current() &&
                            quiet_snapshot_.first == lifecycle_.record().restore_point.snapshot &&
                            quiet_snapshot_.second == folders_.generation();
  Errand errand{
      .order{.goal = Goal::snapshot, .is_unchanged = is_unchanged, .is_behind = is_behind},
      .idempotency_key = idempotency_key};
  CO_TRY(co_await carry_out(errand));
  co_return *errand.snapshot;
}

Async<Error> Sandbox::keep_after(Error error) {
  // If this cannot be written, the next broker tries the removal again, as carefully.
  if (record_.ephemeral) {
    record_.ephemeral = false;
    lifecycle_.make_lasting();
    ignore(
        co_await context_.with_store([this](Store& store) { return store.make_lasting(record_); }));
    note_change();
  }
  error.message += format(
      ". The sandbox {0} is kept: remove it again when that is put right, or give up its changes "
      "with `berth rm --force {0}`",
      record_.name);
  co_return error;
}

Async<Result<Report>> Sandbox::remove(Removal removal) {
  const auto turn = co_await turn_.lock();
  if (!exists_) co_return Report{};
  // What a stop has saved already is reported as if this had.
  Report earlier;
  if (state() == State::stopped && folders_.outlive_sandbox()) {
    earlier = (co_await folders_.describe_last()).value_or(Report{});
  }
  Errand errand{{removal == Removal::forced ? Goal::force_remove : Goal::remove}};
  const Result<> removed = co_await carry_out(errand);
  const Result<> saved = lifecycle_.last_save();
  if (!removed && is_removing()) co_return Failure(removed.error());

  Report report = errand.report.value_or(earlier);
  if (!saved && report.outcome()) report = folders_.report_failure(saved.error());
  if (removed) co_return report;
  co_return Failure(co_await keep_after((report.outcome() ? removed : report.outcome()).error()));
}

Async<> Sandbox::reconcile(lifecycle::Sighting sighting) {
  const auto turn = co_await turn_.lock();
  lifecycle_.sight(as_its_own(sighting));
  Errand errand{{Goal::reconcile}};
  ignore(co_await carry_out(errand));
}

void Sandbox::reconcile_later(lifecycle::Sighting sighting) {
  lifecycle_.sight(as_its_own(sighting));
  wind_clock();
}

Async<Usage> Sandbox::measure(bool wants_disk) {
  Usage usage;
  const auto provider = context_.provider(spec().provider);
  if (!provider || lifecycle_.presence() == lifecycle::Presence::none) co_return usage;
  if (const auto guest = guest_) {
    const auto measured = co_await reply_to<wire::Usage>(guest->send_aside(wire::Measure{}),
                                                         Clock::now() + measuring_patience);
    if (measured) usage = {measured->cpu_ms, measured->resident_bytes};
  }
  const auto began = Clock::now();
  const bool with_disk = wants_disk && began >= disk_stale_at_;
  if (with_disk) disk_stale_at_ = async::never;  // One walk at a time.
  const auto measured = co_await (*provider)->measure(record_.id, with_disk);
  if (with_disk) disk_stale_at_ = began + ((Clock::now() - began) * disk_measuring_share);
  if (measured && measured->memory_bytes) usage.memory_bytes = measured->memory_bytes;
  if (measured && measured->disk_bytes) disk_bytes_ = measured->disk_bytes;
  if (wants_disk) usage.disk_bytes = disk_bytes_;
  co_return usage;
}

bool Sandbox::needs_round() const {
  if (hooks_.are_pending()) return false;  // Half a clone is not worth a version.
  if (is_spared_rounds_) return false;     // Saving what it wrote would fill the disk.
  return guest_ && lifecycle_.is_awake() && !lifecycle_.is_closing() && folders_.needs_round();
}

Async<> Sandbox::do_round() {
  if (needs_round()) co_await folders_.do_round(guest_);
}

Async<Result<workspace::Key>> Sandbox::open_feed(workspace::Kind kind) {
  const auto turn = co_await turn_.lock();
  if (!exists_ || is_removing()) co_return gone();
  if (!folders_.has(kind)) {
    co_return fail(Errc::invalid_request,
                   "the sandbox of a plain `berth run` has no /{}; use one from `berth create`",
                   name_of(kind));
  }
  const workspace::Key key = key_for(record_.owner, kind, record_.name);
  CO_TRY(co_await context_.with_store(
      [&](Store& /*store*/) { return workspace::create(context_.repository, key, std::nullopt); }));
  co_return key;
}

Async<> Sandbox::deliver(workspace::Kind kind) {
  if (guest_ && lifecycle_.is_awake()) co_await folders_.deliver(guest_, kind);
}

}  // namespace berth::broker
