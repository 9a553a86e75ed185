#include "base/log.hpp"
#include "base/text.hpp"
#include "broker/floor.hpp"
#include "broker/sandbox.hpp"
#include "broker/snapshots.hpp"
#include "broker/work.hpp"
#include "workspace/upkeep.hpp"

// Takes the steps that a sandbox's lifecycle asks for. Nothing here decides what comes next.
namespace berth::broker {
namespace {

using lifecycle::Action;
using lifecycle::Goal;
using store::Store;

Result<lifecycle::Answer> answer_of(const Result<>& result) {
  TRY(result);
  return lifecycle::Answer{};
}

Failure no_guest() {
  return fail(Errc::machine_lost, "the sandbox's machine was lost");
}

bool is_for_want_of_room(const Error& error) {
  return error.code == Errc::busy || error.code == Errc::quota_exceeded;
}

}  // namespace

Async<Sandbox::Answer> Sandbox::take(const lifecycle::Step& step, Errand& errand) {
  const bool writes = step.action == Action::persist || step.action == Action::commit;
  if (writes && errand.is_urgent && state() == State::paused) {
    co_return fail(Errc::no_space, "a pause for want of space waits for no disk");
  }
  switch (step.action) {
    case Action::finish: break;
    case Action::wait:
      context_.metrics.add(Metrics::Name::provider_retries, {{"provider", spec().provider}});
      co_await async::sleep(Milliseconds(step.delay));
      break;
    case Action::admit: co_return answer_of(co_await admit(errand));

    case Action::connect: co_return answer_of(co_await connect(errand));
    case Action::adopt:
      adopt(errand);
      // The last broker may have died between storing a grant and applying it.
      if (errand.can.opens_directly) ignore(co_await match_providers_network(*errand.provider));
      break;
    case Action::disconnect: co_await disconnect(); break;
    case Action::end_work: co_return guest_ ? answer_of(co_await end_work(guest_)) : no_guest();
    case Action::commit: co_return answer_of(co_await commit(errand));

    case Action::persist:
    case Action::take_lease:
    case Action::take_lease_if_free:
    case Action::release_lease: co_return co_await persist(step.action);
    case Action::rewind:
      co_return answer_of(co_await context_.with_store([&](Store& /*store*/) {
        return workspace::rewind(context_.repository, record_, step.point.version);
      }));
    case Action::keep_snapshot:
      errand.snapshot =
          CO_TRY(co_await keep_snapshot(context_, record_, step.point, errand.idempotency_key));
      break;
    case Action::erase: co_return answer_of(co_await erase(*errand.provider));

    default: {
      const Answer answer = co_await ask_provider(step, errand);
      if (answer) co_return answer;
      context_.metrics.add(Metrics::Name::provider_errors,
                           {{"provider", spec().provider}, {"code", name_of(answer.error().code)}});
      log::warning("provider_failed",
                   {{"sandbox", record_.name}, {"error", answer.error().message}});
      co_return answer;
    }
  }
  co_return lifecycle::Answer{};
}

Async<Sandbox::Answer> Sandbox::ask_provider(const lifecycle::Step& step, Errand& errand) {
  provider::Provider& provider = *errand.provider;
  const std::string& id = record_.id;
  switch (step.action) {
    case Action::probe:
      co_return lifecycle::Answer{as_its_own(CO_TRY(co_await provider.probe(id)))};
    case Action::create:
    case Action::resume: co_return co_await boot(step, errand);
    case Action::pause:
      // One that was frozen half started would be given up for lost.
      if (guest_) ignore(co_await list_once_started(guest_));
      co_return answer_of(co_await provider.pause(id));
    case Action::unpause:
      CO_TRY(co_await provider.unpause(id));
      errand.has_woken = state() == State::paused;
      co_return lifecycle::Answer{};
    case Action::stop: co_return answer_of(co_await provider.stop(id));
    case Action::destroy: co_return answer_of(co_await provider.destroy(id));
    case Action::snapshot: co_return co_await take_snapshot(step.point.snapshot, errand);
    case Action::drop_snapshot:
      co_return answer_of(co_await drop_snapshot(context_, provider, step.point.snapshot));
    default: co_return fail(Errc::internal, "the lifecycle asked for a step that there is not");
  }
}

lifecycle::Breaker& Sandbox::breaker() {
  const std::pair key{spec().provider, image_ ? image_->id : ""};
  return context_.breakers.try_emplace(key, context_.lifecycle.breaker_pause.count()).first->second;
}

Async<Result<>> Sandbox::admit(Errand& errand) {
  CO_TRY(context_.allowed_provider(spec().provider));
  Result<> admitted = breaker().admit(record_.id, unix_time_ms());
  if (!admitted) errand.start_error = admitted.error();
  if (admitted) admitted = co_await context_.gate.enter(place_);
  if (!admitted) {
    context_.metrics.add(Metrics::Name::starts_refused,
                         {{"by", errand.start_error ? "breaker" : "cap"}});
  }
  errand.admitted = Clock::now();
  co_return admitted;
}

Async<Result<provider::MachineSpec>> Sandbox::machine_spec() {
  auto supplied = CO_TRY(co_await folders_.supplied());
  co_return provider::MachineSpec{.id = record_.id,
                                  .guest_secret = record_.guest_secret,
                                  .image_id = image_ ? image_->id : "",
                                  .user = spec().user,
                                  .writable_root = spec().writable_root,
                                  .settings = spec().settings,
                                  .supplied = std::move(supplied),
                                  .is_open = spec().egress.mode == EgressMode::open,
                                  .bases = assignment ? assignment->bases : std::nullopt,
                                  .wants_vm = spec().wants_vm};
}

// The snapshot that a new machine is made from, if any.
Async<Result<std::string>> Sandbox::choose_origin(const lifecycle::Step& step, Errand& errand) {
  if (spec().repositories.empty()) co_return step.point.snapshot;
  if (!step.point.snapshot.empty()) {
    CO_TRY(co_await hooks_.note_restore());
    co_return step.point.snapshot;
  }
  const workspace::Binding* binding = folders_.workspace();
  const bool is_empty =
      binding == nullptr || CO_TRY(co_await context_.with_store([&](Store& /*store*/) {
                              return context_.repository.find(binding->key);
                            })).head == 0;
  errand.prebuild = is_empty && errand.may_use_prebuild ? hooks_.find_prebuild() : nullptr;
  CO_TRY(co_await hooks_.note_fresh_boot(errand.prebuild));
  const bool is_snapshot =
      errand.prebuild && errand.prebuild->record.artifact_kind == store::ArtifactKind::snapshot;
  co_return is_snapshot ? errand.prebuild->record.artifact : "";
}

// A machine of the pool is older than its sandbox.
lifecycle::Sighting Sandbox::as_its_own(lifecycle::Sighting sighting) const {
  if (sighting.started != 0) sighting.started = std::max(sighting.started, record_.created_ms);
  return sighting;
}

// By the quickest way: on a cached version, from the pool, or from nothing.
Async<Result<bool>> Sandbox::make_fresh(const provider::MachineSpec& machine, Errand& errand) {
  if (const auto cached = co_await context_.version_cache.obtain(record_, errand.can)) {
    co_await context_.spares.discard(record_.id);
    const auto mounted = co_await errand.provider->create(machine, cached->snapshot);
    if (mounted) {
      folders_.note_mounted();
      co_return false;
    }
    if (mounted.error().code == Errc::not_found || mounted.error().code == Errc::damaged)
      context_.version_cache.forget(cached);
    CO_TRY(co_await errand.provider->destroy(record_.id));
  }
  errand.spare = co_await context_.spares.take(record_, machine);
  folders_.note_new_machine(false);
  if (!errand.spare) CO_TRY(co_await errand.provider->create(machine, ""));
  if (errand.can.pools && !assignment) context_.spares.note_start(record_, machine);
  co_return false;
}

Async<Sandbox::Answer> Sandbox::boot(const lifecycle::Step& step, Errand& errand) {
  provider::MachineSpec machine = CO_TRY(co_await machine_spec());
  const bool is_vm = errand.can.isolation == provider::Isolation::vm;
  Result<bool> booted;
  if (step.action == Action::create) {
    const std::string origin = CO_TRY(co_await choose_origin(step, errand));
    // A disk of its own gets a copy of the snapshot, which no survey sees being made.
    std::shared_ptr<void> place;
    if (!origin.empty() && !errand.can.is_remote && (spec().settings.disk_mib || is_vm)) {
      place = co_await context_.copies_of_snapshots.enter();
      if (const auto room = check_floor(context_); !room) {
        errand.start_error = room.error();
        CO_TRY(room);
      }
    }
    machine.takes_processes = !step.point.snapshot.empty();  // Not a prebuild's.
    if (origin.empty()) {
      booted = co_await make_fresh(machine, errand);
    } else {
      co_await context_.spares.discard(record_.id);
      folders_.note_new_machine(!step.point.snapshot.empty());
      booted = co_await errand.provider->create(machine, origin);
    }
  } else {
    CO_TRY(co_await hooks_.note_restore());
    // Its last run may have ended with writes that were committed, but not yet on its own disk.
    if (is_vm || errand.can.is_remote) folders_.doubt();
    booted = co_await errand.provider->resume(machine);
  }
  if (!booted && is_for_want_of_room(booted.error()) && context_.spares.ready() > 0) {
    co_await context_.spares.clear();
    booted.error().code = Errc::busy;  // So that it is tried again.
  }
  if (booted.value_or(false)) CO_TRY(co_await hooks_.undo_restore());
  if (!booted && !errand.prebuild)
    breaker().note(record_.id, Failure(booted.error()), unix_time_ms());
  errand.start_error = booted ? std::nullopt : std::optional(booted.error());
  co_return lifecycle::Answer{.processes_survived = CO_TRY(booted)};
}

Async<Sandbox::Answer> Sandbox::take_snapshot(const std::string& id, Errand& errand) {
  if (errand.can.lifecycle.snapshots_keep_processes) CO_TRY(check_floor(context_));
  context_.snapshots_in_making.insert(id);
  errand.snapshots_in_making.push_back(id);
  // No commit may come between the version that is read here and the files that go with it.
  const auto turns = co_await folders_.hold_still();
  const Report held = CO_TRY(co_await folders_.describe());
  const provider::MachineSpec machine = CO_TRY(co_await machine_spec());
  is_being_copied_ = true;
  const auto taken = co_await errand.provider->take_snapshot(machine, id);
  is_being_copied_ = false;
  if (errand.report) errand.report->notes.clear();
  if (!taken && errand.report) {
    errand.report->notes.push_back(format("no snapshot was taken: {}", taken.error().message));
  }
  CO_TRY(taken);
  quiet_snapshot_ = {id, errand.quiet_at};
  co_return lifecycle::Answer{
      .version = folders_.workspace() != nullptr ? held.folders.front().synced.version : 0};
}

void Sandbox::adopt(Errand& errand) {
  guest_ = errand.spare ? std::move(errand.spare)
                        : GuestClient::open(*errand.provider, record_.id, record_.guest_secret,
                                            errand.can.is_remote);
  guest_->keeps_files = !spec().stores_work;
  guest_->on_lost = [weak = weak_from_this()](const Error& error, bool was_noticed) {
    if (const auto self = weak.lock()) self->on_lost(error, was_noticed);
  };
  replies_at_pulse_ = 0;
  folders_.note_new_guest();
  network_->attach(guest_, errand.can);
}

Async<Result<>> Sandbox::connect(Errand& errand) {
  if (!guest_) adopt(errand);
  const auto guest = guest_;
  const Result<> welcomed = co_await guest->await_welcome();
  const auto permanent = [](const Error& error) {
    return Failure(Error{Errc::internal, error.message});
  };
  breaker().note(record_.id, welcomed ? welcomed : permanent(welcomed.error()), unix_time_ms());
  CO_TRY(welcomed);
  CO_TRY(co_await folders_.bring_up_to_date(guest));
  if (const auto& closed = guest->why_closed()) co_return Failure(*closed);
  if (place_.is_starting) context_.metrics.time_start(Clock::now() - errand.admitted);
  context_.gate.move(place_, {.is_running = true});
  errand.has_woken = true;
  co_return Result<>{};
}

Async<> Sandbox::disconnect() {
  if (const auto guest = std::exchange(guest_, nullptr)) {
    guest->close(is_removing() ? gone().error()
                               : Error{Errc::machine_lost,
                                       format("the sandbox's machine was stopped ({}). The next "
                                              "call starts it again",
                                              name_of(lifecycle_.record().stop_reason))});
  }
  co_await folders_.hold_still();
}

void Sandbox::on_lost(const Error& error, bool was_noticed) {
  log::warning("machine_lost", {{"sandbox", record_.name}, {"error", error.message}});
  guest_.reset();
  if (!was_noticed && lifecycle_.is_awake()) unreported_loss_ = error;
  lifecycle_.note_loss(lifecycle::StopReason::machine_lost);
  wind_clock();
}

Async<Result<>> Sandbox::commit(Errand& errand) {
  if (!guest_) co_return no_guest();
  Folders::Occasion occasion{.cause = "timer", .is_full = errand.is_full};
  if (state() == State::stopping) {
    occasion.cause = "stop";
  } else if (lifecycle_.is_closing()) {
    occasion = {.cause = record_.ephemeral ? "run" : "removal", .is_last = true};
  } else if (errand.order.goal == Goal::checkpoint || errand.order.goal == Goal::snapshot) {
    occasion.cause = errand.order.goal == Goal::snapshot ? "snapshot" : "checkpoint";
  }
  // What nobody is waiting to be told now is kept for the next caller who is.
  occasion.is_reported =
      errand.order.goal == Goal::checkpoint || occasion.is_last ||
      (errand.order.goal == Goal::stop && errand.order.reason == lifecycle::StopReason::requested);
  const auto guest = guest_;
  if (errand.order.goal == Goal::snapshot) {
    // Asked before the scan: if nothing is running by then, only a later call can change files.
    const std::uint64_t generation = folders_.generation();
    const auto tasks = co_await guest->ask(wire::List{});
    errand.quiet_at = tasks && !tasks->is_busy ? std::optional(generation) : std::nullopt;
  }
  Report report = co_await folders_.save(guest, occasion);
  if (errand.report) carry_report(*errand.report, report);
  errand.report = std::move(report);
  co_return errand.report->outcome();
}

Async<Sandbox::Answer> Sandbox::persist(Action action) {
  const lifecycle::Record life = lifecycle_.record();
  auto lease = workspace::Lease::held;
  // The reserve may be spent: a full disk is freed by starting, stopping and removing sandboxes.
  const auto written = co_await context_.with_store([&](Store& store) {
    workspace::Repository& repository = context_.repository;
    return repository.freeing_transaction([&]() -> Result<> {
      if (action == Action::release_lease) TRY(workspace::give_up_lease(repository, record_));
      if (action == Action::take_lease || action == Action::take_lease_if_free) {
        lease = TRY(workspace::regain_lease(repository, record_, action == Action::take_lease));
      }
      return store.put(record_.key(), life);
    });
  });
  if (lease == workspace::Lease::held_but_behind) folders_.note_head_moved();
  CO_TRY(written);
  co_return lifecycle::Answer{.is_lease_anothers = lease == workspace::Lease::anothers};
}

Async<Result<>> Sandbox::erase(provider::Provider& provider) {
  std::vector<std::string> pools;
  std::vector<std::string> snapshots;
  CO_TRY(co_await context_.with_store([&](Store& store) {
    return context_.repository.freeing_transaction([&]() -> Result<> {
      snapshots = TRY(forget_snapshots(context_, store, record_));
      pools = TRY(workspace::withdraw(context_.repository, record_));
      return store.erase(record_);
    });
  }));
  exists_ = false;
  context_.journal.announce(record_, "sandbox.removed");
  co_await context_.spares.discard(record_.id);
  context_.version_cache.prepare_after(record_);
  snapshots.push_back(lifecycle_.record().restore_point.snapshot);
  // What fails here is left to the next reconciliation.
  for (const std::string& id : snapshots) ignore(co_await drop_snapshot(context_, provider, id));
  for (const std::string& pool : pools) {
    co_await async::run_on(async::Lane::blocking,
                           [&] { workspace::clear_if_abandoned(context_.repository, pool); });
  }
  if (!pools.empty()) co_await context_.version_cache.sweep();
  co_return Result<>{};
}

}  // namespace berth::broker
