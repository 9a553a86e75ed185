#include "broker/sandbox.hpp"

#include "base/log.hpp"
#include "base/text.hpp"
#include "workspace/manage.hpp"

namespace berth::broker {

using store::Phase;
using store::Store;

std::string_view name_of(State state) {
  switch (state) {
    case State::created: return "created";
    case State::starting: return "starting";
    case State::running: return "running";
    case State::stopping: return "stopping";
    case State::stopped: return "stopped";
    case State::failed: break;
  }
  return "failed";
}

Sandbox::Sandbox(Context& context, store::SandboxRecord record,
                 std::shared_ptr<const store::ImageRecord> image)
    : context_(context),
      record_(std::move(record)),
      image_(std::move(image)),
      state_(record_.phase == Phase::fresh ? State::created : State::stopped) {}

Failure Sandbox::gone() const {
  return fail(Errc::sandbox_not_found, "the sandbox {} has been removed", quote(record_.name));
}

std::string Sandbox::resolve(const std::string& path) const {
  return path.starts_with('/') ? path : format("{}/{}", spec().working_directory, path);
}

Async<Result<>> Sandbox::save() {
  const auto turn = co_await transition_.lock();
  std::vector<std::string> to_attach;
  auto saved = co_await context_.with_store([&](Store& store) {
    return store.catalog().transaction([&]() -> Result<> {
      TRY(store.insert(record_));
      to_attach = TRY(workspace::enrol(context_.repository, record_));
      return {};
    });
  });
  exists_ = saved.has_value();
  folders_.note_created(to_attach);
  co_return saved;
}

Async<bool> Sandbox::exists() {
  const auto turn = co_await transition_.lock();
  co_return exists_;
}

Async<> Sandbox::adopt() {
  const auto turn = co_await transition_.lock();
  const auto provider = context_.allowed_provider(spec().provider);
  if (!provider) co_return;
  const auto probe = co_await (*provider)->connect(record_.id);
  if (probe || probe.error().code != Errc::machine_lost) connect(**provider);
}

Async<Result<std::shared_ptr<GuestClient>>> Sandbox::machine() {
  if (!exists_ || record_.phase == Phase::removing) co_return gone();
  if (!guest_) CO_TRY(co_await start());
  co_return guest_;
}

Async<Result<std::shared_ptr<GuestClient>>> Sandbox::guest() {
  std::shared_ptr<GuestClient> guest = is_closing_ ? nullptr : guest_;
  if (!guest) {
    const auto turn = co_await transition_.lock();
    if (unreported_loss_ && exists_ && record_.phase != Phase::removing) {
      if (!guest_) state_ = State::stopped;
      co_return Failure(*std::exchange(unreported_loss_, std::nullopt));
    }
    guest = CO_TRY(co_await machine());
  }
  if (!folders_.is_current()) CO_TRY(co_await folders_.bring_up_to_date(guest));
  // From here on there may be changes that a removal must save, even a later broker's.
  if (record_.phase == Phase::fresh && folders_.outlive_sandbox()) {
    CO_TRY(co_await context_.with_store(
        [this](Store& store) { return store.set_phase(record_, Phase::used); }));
    if (record_.phase == Phase::fresh) record_.phase = Phase::used;
  }
  if (is_closing_) co_return co_await this->guest();  // Its last save may have begun meanwhile.
  CO_TRY(guest->check_room());
  folders_.note_use();
  co_return guest;
}

Async<Result<Report>> Sandbox::checkpoint(bool is_full) {
  std::shared_ptr<GuestClient> guest;
  {
    const auto turn = co_await transition_.lock();
    if (exists_ && state_ == State::created && folders_.are_new())
      co_return co_await folders_.describe();
    guest = CO_TRY(co_await machine());
  }
  const Report report = co_await folders_.save(guest, {.cause = "checkpoint", .is_full = is_full});
  // Trouble with an agent's folder must not hide that the workspace was saved.
  if (folders_.workspace() != nullptr && report.folders.front().error) {
    co_return Failure(*report.folders.front().error);
  }
  co_return report;
}

Async<> Sandbox::do_round() {
  if (needs_round()) co_await folders_.do_round(guest_);
}

Async<Result<workspace::Key>> Sandbox::open_feed(workspace::Kind kind) {
  const auto turn = co_await transition_.lock();
  if (!exists_ || record_.phase == Phase::removing) co_return gone();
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
  if (guest_) co_await folders_.deliver(guest_, kind);
}

Async<Result<>> Sandbox::start() {
  provider::Provider& provider = *CO_TRY(context_.allowed_provider(spec().provider));
  auto supplied = CO_TRY(co_await folders_.supplied());
  state_ = State::starting;
  const provider::MachineSpec machine{.id = record_.id,
                                      .guest_secret = record_.guest_secret,
                                      .image_id = image_ ? image_->id : "",
                                      .user = spec().user,
                                      .writable_root = spec().writable_root,
                                      .settings = spec().settings,
                                      .supplied = std::move(supplied)};
  const auto started = co_await provider.start(machine);
  if (started) {
    connect(provider);
    co_return started;
  }
  ignore(co_await provider.stop(record_.id));
  state_ = State::failed;
  const auto& [code, message] = started.error();
  log::warning("machine_not_started", {{"sandbox", record_.name}, {"error", message}});
  const bool is_callers =
      code == Errc::invalid_request || code == Errc::unsupported || code == Errc::busy;
  co_return fail(is_callers ? code : Errc::unavailable, "cannot start the sandbox: {}", message);
}

void Sandbox::connect(provider::Provider& provider) {
  guest_ =
      GuestClient::open({.connect = [&provider, id = record_.id] { return provider.connect(id); },
                         .secret = record_.guest_secret,
                         .on_lost =
                             [weak = weak_from_this()](const Error& error, bool was_noticed) {
                               if (const auto self = weak.lock()) self->on_lost(error, was_noticed);
                             }});
  state_ = State::running;
  folders_.note_new_machine();
  if (record_.phase == Phase::fresh && !record_.ephemeral && !folders_.outlive_sandbox())
    async::spawn(note_first_use(shared_from_this()));
}

// Nobody waits for this: it only tells a later broker to say `stopped` rather than `created`.
Async<> Sandbox::note_first_use(std::shared_ptr<Sandbox> self) {
  co_await async::sleep(Milliseconds(100));  // Out of the first command's way.
  if (self->record_.phase != Phase::fresh) co_return;
  self->record_.phase = Phase::used;
  ignore(co_await self->context_.with_store(
      [&](Store& store) { return store.set_phase(self->record_, Phase::used); }));
}

void Sandbox::on_lost(const Error& error, bool was_noticed) {
  log::warning("machine_lost", {{"sandbox", record_.name}, {"error", error.message}});
  guest_.reset();
  state_ = State::failed;
  if (!was_noticed) unreported_loss_ = error;
  async::spawn(clear_away_machine(shared_from_this()));
}

Async<> Sandbox::clear_away_machine(std::shared_ptr<Sandbox> self) {
  const auto turn = co_await self->transition_.lock();
  const auto provider = self->context_.provider(self->spec().provider);
  if (provider && self->exists_ && !self->guest_)
    ignore(co_await (*provider)->stop(self->record_.id));
}

}  // namespace berth::broker
