#include "provider/hosted/machines.hpp"

#include "base/log.hpp"
#include "base/random.hpp"

namespace berth::provider::hosted {
namespace {

using lifecycle::Presence;
using lifecycle::Sighting;

constexpr int max_orders = 3;
constexpr Milliseconds latest_arrival = std::chrono::hours(1);

// A vendor may keep a name taken for a while after its machine has gone.
std::string new_name_for(const std::string& id) {
  return format("{}{}-{}", name_prefix, id, random_hex(3));
}

std::string id_in(std::string_view name) {
  if (!name.starts_with(name_prefix)) return "";
  name.remove_prefix(name_prefix.size());
  return std::string(name.substr(0, name.rfind('-')));
}

Sighting sighting_of(Phase phase, const Machine& machine) {
  switch (phase) {
    case Phase::running: return {Presence::running, machine.started_ms};
    case Phase::asleep:
      return machine.is_paused ? Sighting{Presence::paused, machine.started_ms}
                               : Sighting{Presence::stopped};
    case Phase::changing: return {Presence::unknown};
    default: return {};
  }
}

}  // namespace

Async<Machines::Turn> Machines::turn_of(const std::string& id) {
  std::erase_if(turns_, [](const auto& entry) { return entry.second.expired(); });
  auto mutex = turns_[id].lock();
  if (!mutex) turns_[id] = mutex = std::make_shared<async::Mutex>();
  auto guard = co_await mutex->lock();
  co_return Turn{mutex, std::move(guard)};
}

Async<Result<bool>> Machines::find(Machine& machine, Milliseconds patience) {
  std::set<std::string> others;
  for (const auto& [id, other] : CO_TRY(co_await ledger_.all())) others.insert(other.id);
  for (Polling polling(patience);;) {
    if (CO_TRY(co_await vendor_.find(machine, others))) co_return true;
    if (!co_await polling.again()) co_return false;
  }
}

// Leaves `asked_ms` at 0 if it is certain that nothing was made.
Async<Result<>> Machines::order_once(Machine& machine, const Order& order) {
  for (int attempt = 1;; ++attempt) {
    const Result<> made = co_await vendor_.create(machine, order);
    if (made || !machine.id.empty()) co_return made;
    const bool is_twin = attempt > 1 && made.error().code == Errc::conflict;
    if (made.error().code != Errc::unavailable && !is_twin) {
      if (attempt == 1) machine.asked_ms = 0;
      co_return made;
    }
    // Where it cannot be ordered again, the vendor's listing gets time to catch up.
    const bool may_repeat = vendor_.refuses_twins() && !is_twin && attempt < max_orders;
    const Milliseconds patience = vendor_.remote().patience();
    const auto found = co_await find(machine, may_repeat ? Milliseconds{} : patience / 2);
    if (!found || (!*found && !may_repeat)) co_return made;
    if (!*found) continue;

    log::info("machine_found", {{"name", machine.name}, {"error", made.error().message}});
    const Status status =
        CO_TRY(co_await vendor_.settle(machine, vendor_.remote().long_patience()));
    co_return status.phase == Phase::running ? Result<>{} : made;
  }
}

Async<Result<>> Machines::create(const MachineSpec& spec, const Order& order) {
  const auto turn = co_await turn_of(spec.id);
  CO_TRY(co_await destroy_recorded(spec.id));
  Machine machine{.name = new_name_for(spec.id),
                  .asked_ms = unix_time_ms(),
                  .started_ms = unix_time_ms(),
                  .is_open = order.is_open,
                  .guest_secret = spec.guest_secret};
  CO_TRY(co_await ledger_.put(spec.id, machine));
  const Result<> made = co_await order_once(machine, order);
  CO_TRY(co_await (machine.asked_ms == 0 ? ledger_.erase(spec.id) : ledger_.put(spec.id, machine)));
  co_return made;
}

Async<Result<>> Machines::with(const std::string& id, const Work& work) {
  const auto turn = co_await turn_of(id);
  auto machine = CO_TRY(co_await ledger_.find(id));
  if (!machine || (machine->id.empty() && !CO_TRY(co_await find(*machine))))
    co_return fail(Errc::machine_lost, "{} has no machine for it", vendor_.remote().name());
  const Result<> done = co_await work(*machine);
  const Result<> noted = co_await note(id, *machine);
  co_return done ? noted : done;
}

Async<Result<>> Machines::note(const std::string& id, const Machine& machine) {
  return ledger_.put(id, machine);
}

Async<Result<>> Machines::destroy_recorded(const std::string& id) {
  auto machine = CO_TRY(co_await ledger_.find(id));
  if (!machine) co_return Result<>{};
  if (!machine->id.empty() || CO_TRY(co_await find(*machine))) {
    CO_TRY(co_await vendor_.destroy(*machine));
  } else {
    CO_TRY(co_await unanswered_.put(machine->name, *machine));
  }
  co_return co_await ledger_.erase(id);
}

Async<Result<>> Machines::destroy(const std::string& id) {
  const auto turn = co_await turn_of(id);
  CO_TRY(co_await destroy_recorded(id));
  while (auto entry = unrecorded_.extract(id)) CO_TRY(co_await vendor_.destroy(entry.mapped()));
  co_return Result<>{};
}

Async<Result<Sighting>> Machines::probe(const std::string& id) {
  Sighting sighting;
  const Result<> seen = co_await with(id, [&](Machine& machine) -> Async<Result<>> {
    const Status status = CO_TRY(co_await vendor_.settle(machine, vendor_.remote().patience()));
    sighting = sighting_of(status.phase, machine);
    co_return Result<>{};
  });
  if (!failed_with(seen, Errc::machine_lost)) CO_TRY(seen);
  co_return sighting;
}

Async<Result<>> Machines::destroy_late_arrivals() {
  const auto turn = co_await turn_of("");
  for (auto& [name, machine] : CO_TRY(co_await unanswered_.all())) {
    const bool has_arrived = CO_TRY(co_await find(machine));
    if (has_arrived) CO_TRY(co_await vendor_.destroy(machine));
    if (has_arrived || unix_time_ms() - machine.asked_ms > latest_arrival.count())
      CO_TRY(co_await unanswered_.erase(name));
  }
  co_return Result<>{};
}

// A listing that lags does no harm: a sandbox that differs from it only looks for itself.
Async<Result<std::map<std::string, Sighting>>> Machines::survey() {
  ignore(co_await destroy_late_arrivals());
  const std::vector<Listed> listing = CO_TRY(co_await vendor_.list());
  // Read second: a record is written before its machine is ordered.
  const auto recorded = CO_TRY(co_await ledger_.all());
  std::map<std::string, Sighting> sightings;
  std::map<std::string, std::string> by_vendors_id;
  for (const auto& [id, machine] : recorded) {
    sightings[id] = {};
    by_vendors_id[machine.id] = id;
  }
  unrecorded_.clear();
  for (auto [machine, phase] : listing) {
    const auto known = by_vendors_id.find(machine.id);
    const std::string id = known != by_vendors_id.end() ? known->second : id_in(machine.name);
    const auto record = recorded.find(id);
    if (id.empty() || machine.id.empty()) continue;
    if (record == recorded.end()) {
      sightings[id] = {};  // Whether it is this broker's to destroy, the broker knows.
      unrecorded_.emplace(id, machine);
    } else if (known != by_vendors_id.end()) {
      sightings[id] = sighting_of(phase, record->second);
    } else if (!record->second.id.empty() && co_await vendor_.destroy(machine)) {
      log::info("orphan_removed", {{"id", id}});
    }
  }
  co_return sightings;
}

}  // namespace berth::provider::hosted
