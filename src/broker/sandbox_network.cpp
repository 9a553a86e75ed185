#include "base/log.hpp"
#include "base/text.hpp"
#include "broker/admission.hpp"
#include "broker/sandbox.hpp"
#include "broker/tunnel.hpp"

// A sandbox's ways in and out.
namespace berth::broker {

Async<Result<>> Sandbox::change_egress(const std::function<Result<Grants>(const Grants&)>& change) {
  provider::Provider& provider = *CO_TRY(context_.provider(spec().provider));
  const provider::Description description = co_await provider.describe();
  // Not the sandbox's turn, which a long commit may hold while forbidden connections go on.
  const auto granting = co_await granting_.lock();
  const Grants grants = CO_TRY(change({spec().egress, record_.operators_egress}));
  if (grants.whole != spec().egress || grants.operators != record_.operators_egress) {
    CO_TRY(check_enforced(grants.whole.mode, spec().provider, description.capabilities));
    CO_TRY(co_await context_.with_store([&](store::Store& store) {
      return context_.repository.freeing_transaction(
          [&] { return store.put_egress(record_.key(), grants.whole, grants.operators); });
    }));
    // Only after that wait: the database's thread may have been reading a new sandbox's record.
    record_.operators_egress = grants.operators;
    if (std::exchange(record_.spec.egress, grants.whole) != grants.whole) {
      network_->set_grant(grants.whole);
      context_.journal.announce(record_, "egress.changed");
      log::info("egress_changed", {{"sandbox", record_.name},
                                   {"owner", record_.owner},
                                   {"mode", name_of(grants.whole.mode)},
                                   {"allow", join(grants.whole.allow, " ")}});
    }
  }
  if (description.capabilities.opens_directly && grants.whole.mode != EgressMode::open) {
    ignore(co_await provider.set_open(record_.id, false));  // Now, and again after any start.
  }
  if (!network_->is_ready()) co_await network_->prepare();
  if (!description.capabilities.opens_directly) co_return Result<>{};
  const auto turn = co_await turn_.lock();
  co_return co_await match_providers_network(provider);
}

Async<Result<>> Sandbox::match_providers_network(provider::Provider& provider) {
  const auto presence = lifecycle_.presence();
  if (presence != lifecycle::Presence::running && presence != lifecycle::Presence::paused)
    co_return Result<>{};
  co_return co_await provider.set_open(record_.id, spec().egress.mode == EgressMode::open);
}

Async<> Sandbox::reapply_grant(provider::Provider& provider) {
  const auto turn = co_await turn_.lock();
  const Result<> matched = co_await match_providers_network(provider);
  if (matched) co_return;
  log::warning("provider_failed", {{"sandbox", record_.name}, {"error", matched.error().message}});
}

Async<Result<Sandbox::PortConnection>> Sandbox::connect_to(std::uint16_t port) {
  const Access access = CO_TRY(co_await open());
  // An open connection that says nothing, such as a browser's for reloads, does not keep it awake.
  co_return PortConnection{CO_TRY(co_await Tunnel::dial(access.guest, port)),
                           look_in().activity.renew};
}

}  // namespace berth::broker
