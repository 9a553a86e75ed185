#include "broker/spares.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/random.hpp"
#include "broker/floor.hpp"

namespace berth::broker {
namespace {

constexpr std::size_t kinds_remembered = 64;
// A sandbox that is not used by then can do with an ordinary start.
constexpr Milliseconds longest_loan = Seconds(10);
// So that making the next does not slow the first command of the last.
constexpr Milliseconds refill_delay{15};
constexpr Milliseconds pulse_patience = Seconds(2);

}  // namespace

Spares::Likeness Spares::likeness_of(const store::SandboxRecord& sandbox) {
  const SandboxSpec& spec = sandbox.spec;
  // An agent's policies say which of its folders are read-only.
  std::string folders = spec.agent.empty() ? "" : format("{}/{}", sandbox.owner, spec.agent);
  for (const workspace::Binding& binding : workspace::bindings_of(sandbox))
    folders += format(" {}:{}", binding.folder, std::to_underlying(binding.flow));
  return {.provider = spec.provider,
          .image_id = sandbox.image_id,
          .user = spec.user,
          .folders = std::move(folders),
          .settings = spec.settings,
          .writable_root = spec.writable_root,
          .is_open = spec.egress.mode == EgressMode::open,
          .wants_vm = spec.wants_vm};
}

std::size_t Spares::ready() const {
  return std::ranges::count(spares_, Spare::State::ready,
                            [](const auto& entry) { return entry.second.state; });
}

void Spares::lend(store::SandboxRecord& sandbox) {
  if (spares_.empty() || !sandbox.spec.repositories.empty()) return;
  const Likeness likeness = likeness_of(sandbox);
  for (auto& [id, spare] : spares_) {
    if (spare.state != Spare::State::ready || spare.kind->likeness != likeness || is_spoilt(spare))
      continue;
    spare.state = Spare::State::lent;
    spare.lent_at = Clock::now();
    sandbox.id = id;
    sandbox.guest_secret = spare.machine.guest_secret;
    return;
  }
}

Async<std::shared_ptr<GuestClient>> Spares::take(const store::SandboxRecord& sandbox,
                                                 const provider::MachineSpec& machine) {
  const auto is_usable = [&] {
    const auto found = spares_.find(sandbox.id);
    return found != spares_.end() && found->second.state == Spare::State::lent &&
           found->second.machine == machine && !found->second.guest->why_closed();
  };
  // It may have died just now, and a connection to another host can do so without a word.
  if (is_usable()) {
    const auto guest = spares_.at(sandbox.id).guest;
    const auto deadline = Clock::now() + (guest->is_distant() ? pulse_patience : guest_patience);
    const auto answer = co_await guest->send_aside(wire::Heartbeat{})->reply(deadline);
    if (!answer) guest->close(answer.error());
  }
  const bool is_safe =
      is_usable() && co_await context_.providers.at(sandbox.spec.provider)->check_walls(machine);
  if (!is_safe || !is_usable()) {
    co_await discard(sandbox.id);
    co_return nullptr;
  }
  const auto taken = spares_.extract(sandbox.id);
  one_gone_.notify();
  context_.metrics.add(Metrics::Name::pool_starts, {{"provider", sandbox.spec.provider}});
  co_return taken.mapped().guest;
}

Async<> Spares::discard(const std::string& id) {
  const auto found = spares_.find(id);
  if (found == spares_.end()) co_return;
  Spare& spare = found->second;
  if (std::exchange(spare.state, Spare::State::going) == Spare::State::going) {
    co_await one_gone_.until([&] { return !holds(id); });
    co_return;
  }
  if (spare.guest) spare.guest->close({Errc::machine_lost, "the spare machine is not needed"});
  // What a failure leaves is an orphan, for the next reconciliation.
  ignore(co_await context_.providers.at(spare.kind->likeness.provider)->destroy(found->first));
  spare.kind->changed.notify();
  spares_.erase(found);
  one_gone_.notify();
}

void Spares::spoil(const std::string& id) {
  const auto found = spares_.find(id);
  if (found == spares_.end() || !found->second.guest) return;
  found->second.guest->close({Errc::machine_lost, "the spare machine is about to be ended"});
  found->second.kind->changed.notify();
}

void Spares::note_start(const store::SandboxRecord& sandbox, const provider::MachineSpec& machine) {
  if (options_.size == 0 || !sandbox.spec.repositories.empty() || machine.bases) return;
  Likeness likeness = likeness_of(sandbox);
  const auto found =
      std::ranges::find_if(kinds_, [&](const auto& known) { return known->likeness == likeness; });
  const auto kind = found != kinds_.end() ? *found : std::make_shared<Kind>(std::move(likeness));
  if (found != kinds_.end()) kinds_.erase(found);
  kinds_.push_front(kind);
  if (kinds_.size() > kinds_remembered) kinds_.pop_back();

  if (Clock::now() >= kind->last_start + options_.keep_for) kind->starts = 0;
  ++kind->starts;
  kind->last_start = Clock::now();
  kind->machine = machine;
  for (const auto& each : kinds_) each->changed.notify();  // One may have lost its place.
  if (wanted_of(*kind) > 0 && !std::exchange(kind->is_tended, true)) async::spawn(tend(kind));
}

std::size_t Spares::wanted_of(const Kind& kind) const {
  if (context_.is_draining || Clock::now() >= kind.last_start + options_.keep_for) return 0;
  std::size_t places = options_.max_kinds;
  for (const auto& each : kinds_) {
    if (each->starts < 2) continue;
    if (each.get() == &kind) return std::min(options_.size, kind.starts - 1);
    if (--places == 0) break;
  }
  return 0;
}

bool Spares::is_spoilt(const Spare& spare) const {
  if (spare.state == Spare::State::lent)
    return spare.guest->why_closed() || Clock::now() >= spare.lent_at + longest_loan;
  return spare.state == Spare::State::ready &&
         (spare.guest->why_closed() || wanted_of(*spare.kind) == 0);
}

// Keeps as many of the kind as are wanted, and ends when that is none.
Async<> Spares::tend(std::shared_ptr<Kind> kind) {
  const auto is_ours = [&](const auto& entry) { return entry.second.kind == kind; };
  for (;;) {
    const auto spoilt = std::ranges::find_if(
        spares_, [&](const auto& entry) { return is_ours(entry) && is_spoilt(entry.second); });
    const auto count = static_cast<std::size_t>(std::ranges::count_if(spares_, is_ours));
    if (spoilt != spares_.end()) {
      co_await discard(std::string(spoilt->first));
    } else if (count < wanted_of(*kind)) {
      // After a failure it takes two more starts to try again.
      if (const auto made = co_await make(kind); !made) {
        log::warning("spare_failed", {{"error", made.error().message}});
        kind->starts = 0;
      }
    } else if (count == 0) {
      break;
    } else {
      const auto expiry = kind->last_start + options_.keep_for;
      const auto next_look = Clock::now() + longest_loan;
      co_await kind->changed.wait(expiry > Clock::now() ? std::min(expiry, next_look) : next_look);
    }
  }
  kind->is_tended = false;
}

Async<Result<>> Spares::make(const std::shared_ptr<Kind>& kind) {
  co_await async::sleep(refill_delay);
  if (wanted_of(*kind) == 0) co_return Result<>{};
  CO_TRY(check_floor(context_));
  provider::Provider& provider = *CO_TRY(context_.allowed_provider(kind->likeness.provider));
  const std::string id = context_.new_id();
  Spare& spare = spares_[id] = {kind, kind->machine};
  spare.machine.id = id;
  spare.machine.guest_secret = random_hex(32);

  const bool is_remote = (co_await provider.describe()).capabilities.is_remote;
  const auto created = co_await provider.create(spare.machine, "");
  if (created) {
    spare.guest = GuestClient::open(provider, id, spare.machine.guest_secret, is_remote);
    spare.guest->on_lost = [kind](const Error& /*error*/, bool /*was_noticed*/) {
      kind->changed.notify();
    };
  }
  const Result<> made = created ? co_await spare.guest->await_welcome() : Failure(created.error());
  spare.state = Spare::State::ready;
  if (!made) co_await discard(id);
  co_return made;
}

Async<> Spares::clear(std::optional<std::string> image_id) {
  const auto is_meant = [&](const Kind& kind) {
    return !image_id || kind.likeness.image_id == *image_id;
  };
  for (const auto& kind : kinds_) {
    if (is_meant(*kind)) kind->starts = 0;
  }
  for (auto& [id, spare] : spares_) {
    if (!is_meant(*spare.kind)) continue;
    spare.lent_at = Clock::now() - longest_loan;
    spare.kind->changed.notify();
  }
  co_await one_gone_.until([&] {
    return std::ranges::none_of(spares_,
                                [&](const auto& entry) { return is_meant(*entry.second.kind); });
  });
}

}  // namespace berth::broker
