#include "provider/hosted/vendor.hpp"

#include "base/text.hpp"

namespace berth::provider::hosted {

Async<Result<Status>> Vendor::settle(Machine& machine, Milliseconds patience) {
  for (Polling polling(patience);;) {
    const Status status = CO_TRY(co_await look(machine));
    if (status.phase != Phase::changing) co_return status;
    if (co_await polling.again()) continue;
    co_return fail(Errc::unavailable,
                   "{} still has the machine {} in the state {}; try again, or look it up there",
                   remote_.name(), machine.name, quote(status.word));
  }
}

Async<Result<>> Vendor::start(Machine& /*machine*/, const Order& /*order*/) {
  co_return fail(Errc::machine_lost, "{} cannot start a machine again", remote_.name());
}

Async<Result<>> Vendor::stop(Machine& machine) {
  return destroy(machine);
}

Async<bool> Vendor::lacks(const Artifact& /*artifact*/) {
  co_return true;
}

Async<Result<>> Vendor::keep_awake(const Machine& /*machine*/) {
  co_return Result<>{};
}

}  // namespace berth::provider::hosted
