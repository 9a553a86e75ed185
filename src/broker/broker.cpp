#include "broker/broker.hpp"

#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"

namespace berth::broker {
namespace {

constexpr Milliseconds time_for_spares = Seconds(10);

Async<> remove_unowned_machines(Context& context, std::shared_ptr<bool> is_done) {
  co_await context.version_cache.halt();
  co_await context.spares.clear();
  *is_done = true;
  context.work_ended.notify();
}

}  // namespace

Result<provider::Provider*> Context::provider(const std::string& name) const {
  if (const auto found = providers.find(name); found != providers.end()) return found->second.get();
  std::vector<std::string> known;
  for (const auto& [other, unused] : providers) known.push_back(other);
  return fail(Errc::invalid_request, "there is no provider {}; this berth has {}", quote(name),
              join(known, ", "));
}

Result<provider::Provider*> Context::allowed_provider(const std::string& name) const {
  provider::Provider* found = TRY(provider(name));
  if (std::ranges::count(policy.allowed_providers, name) > 0) return found;
  return fail(
      Errc::forbidden,
      "the provider {} is not allowed here; the operator can add it to allowed_providers in "
      "berth.yaml",
      quote(name));
}

std::string Context::new_id() const {
  return identity + random_hex(8);
}

std::string Context::sign_as(const std::string& owner, std::string_view message) const {
  const auto member = members.find(owner);
  return secrets.key().sign(
      format("{}\n{}", message, member ? member->token_digest : operator_token));
}

Async<Result<>> Broker::recover() {
  auto deployment =
      CO_TRY(co_await context.with_store([](store::Store& store) { return store.deployment(); }));
  CO_TRY(co_await context.members.load());
  CO_TRY(co_await context.secrets.load(deployment));
  CO_TRY(co_await sessions.load());
  context.identity = std::move(deployment.identity);
  context.policy.settings = deployment.settings;
  context.journal.announce({.owner = std::string(operator_owner), .type = "broker.started"});
  CO_TRY(co_await context.profiles.load());
  CO_TRY(co_await context.cleanups.load());
  CO_TRY(co_await context.builds.load());
  CO_TRY(co_await images.recover());
  CO_TRY(co_await sandboxes.recover());
  co_await finish_changes_to_members();
  co_return Result<>{};
}

Async<> Broker::drain() {
  context.is_draining = true;
  context.journal.interrupt_readers();
  const auto is_over = [this] {
    return is_hurried_ || (context.calls_under_way == 0 && context.orders_under_way == 0);
  };
  const auto deadline = Clock::now() + context.lifecycle.drain_timeout;
  co_await context.builds.abort_all(std::nullopt, Builds::interruption(), deadline);
  co_await context.work_ended.until(is_over, deadline);
  co_await sandboxes.remove_leftovers();
  ignore(co_await context.journal.flush());

  // The next broker removes what this leaves.
  const auto is_done = std::make_shared<bool>(false);
  async::spawn(remove_unowned_machines(context, is_done));
  co_await context.work_ended.until([&] { return is_hurried_ || *is_done; },
                                    Clock::now() + time_for_spares);
}

void Broker::hurry() {
  is_hurried_ = true;
  context.work_ended.notify();
}

Async<Result<>> Broker::set_settings(Settings settings) {
  CO_TRY(validate(settings));
  if (settings.memory_reserved_mib || settings.swap_mib) {
    co_return fail(
        Errc::invalid_request,
        "memoryReservedMib and swapMib have no default; give them when you create a sandbox");
  }
  CO_TRY(co_await context.with_store([&](store::Store& store) { return store.put(settings); }));
  context.policy.settings = settings;
  co_return Result<>{};
}

std::string Broker::metrics() const {
  using Name = Metrics::Name;
  Metrics now = context.metrics;
  const auto all = sandboxes.all();
  for (const State state : {State::created, State::starting, State::running, State::paused,
                            State::stopping, State::stopped, State::failed}) {
    now.add(Name::sandboxes, {{"state", name_of(state)}},
            std::ranges::count(all, state, &Sandbox::state));
  }
  now.add(Name::pool_machines, {}, context.spares.ready());
  now.add(Name::cached_bytes, {}, context.version_cache.bytes());
  now.add(Name::starts_queued, {}, context.gate.queued());
  now.add(Name::breakers_open, {}, std::ranges::count_if(context.breakers, [](const auto& entry) {
            return entry.second.is_open();
          }));
  return now.text();
}

}  // namespace berth::broker
