#include <set>

#include "base/log.hpp"
#include "broker/sandboxes.hpp"
#include "broker/snapshots.hpp"

// Brings the database and what the providers really have into line.
namespace berth::broker {
namespace {

using lifecycle::Presence;
using lifecycle::Sighting;

Sighting sighting_in(const provider::Inventory& inventory, const std::string& id) {
  const auto found = inventory.machines.find(id);
  return found != inventory.machines.end() ? found->second : Sighting{};
}

struct Adoptions {
  std::size_t under_way = 0;
  async::Event one_ended;
};

Async<> adopt(Sandbox::Handle sandbox, std::shared_ptr<Adoptions> adoptions) {
  co_await sandbox->reconcile({Presence::unknown});
  --adoptions->under_way;
  adoptions->one_ended.notify();
}

// A vendor's listing may lag, so each looks for itself. One that is down does not hold up the
// start.
Async<> adopt_all_at_once(const std::vector<Sandbox::Handle>& sandboxes) {
  constexpr Milliseconds patience = Seconds(5);
  const auto adoptions = std::make_shared<Adoptions>();
  for (const Sandbox::Handle& sandbox : sandboxes) {
    if (sandbox->record().ephemeral || sandbox->is_removing()) continue;
    ++adoptions->under_way;
    async::spawn(adopt(sandbox, adoptions));
  }
  co_await adoptions->one_ended.until([&] { return adoptions->under_way == 0; },
                                      Clock::now() + patience);
}

Async<> remove_unawaited(Sandboxes& sandboxes, std::vector<Sandbox::Handle> leftovers) {
  co_await sandboxes.remove_all(leftovers, Removal::careful);
}

}  // namespace

std::vector<Sandboxes::Handle> Sandboxes::of_provider(const std::string& name) const {
  std::vector<Handle> sandboxes;
  for (const auto& [key, sandbox] : by_name_) {
    if (sandbox->spec().provider == name) sandboxes.push_back(sandbox);
  }
  return sandboxes;
}

Async<Result<>> Sandboxes::recover() {
  auto rows =
      CO_TRY(co_await context_.with_store([](store::Store& store) { return store.sandboxes(); }));
  for (auto& [record, life] : rows) {
    // One that was verifying a build has an image that was never listed.
    const bool has_image =
        !record.image_id.empty() && (!record.ephemeral || images_.with_id(record.image_id));
    auto image = has_image ? CO_TRY(images_.of_sandbox(record.image_id)) : nullptr;
    const auto sandbox =
        std::make_shared<Sandbox>(context_, std::move(record), std::move(image), std::move(life),
                                  Presence::unknown, lifecycle::Traits{});
    remember(sandbox);
    if (sandbox->spec().repositories.empty()) continue;
    sandbox->hooks().recall(CO_TRY(co_await context_.with_store(
        [&](store::Store& store) { return store.hook_runs(sandbox->record().key()); })));
  }
  for (const auto& [name, provider] : context_.providers) {
    provider->on_eviction = [this](const std::string& id) {
      context_.spares.spoil(id);
      for (const auto& [key, sandbox] : by_name_) {
        if (sandbox->record().id == id) sandbox->evacuate();
      }
    };
    const auto sandboxes = of_provider(name);
    if (sandboxes.empty()) continue;
    if ((co_await provider->describe()).capabilities.is_remote) {
      co_await adopt_all_at_once(sandboxes);
      continue;
    }
    const auto inventory = co_await provider->inventory();
    for (const Handle& sandbox : sandboxes) {
      if (sandbox->record().ephemeral || sandbox->is_removing()) continue;
      const Sighting sighting =
          inventory ? sighting_in(*inventory, sandbox->record().id) : Sighting{Presence::unknown};
      // A stop that was cut short has a commit to finish, which nobody else should wait for.
      if (sighting.presence == Presence::unknown || sandbox->state() == State::stopping) {
        sandbox->reconcile_later(sighting);
      } else {
        co_await sandbox->reconcile(sighting);
      }
    }
  }
  co_await remove_leftovers();
  co_return Result<>{};
}

Async<> Sandboxes::remove_leftovers() {
  std::vector<Handle> leftovers;
  for (const auto& [name, provider] : context_.providers) {
    auto sandboxes = of_provider(name);
    std::erase_if(sandboxes, [](const Handle& sandbox) {
      return !sandbox->record().ephemeral && !sandbox->is_removing();
    });
    if (sandboxes.empty()) continue;
    if ((co_await provider->describe()).capabilities.is_remote) {
      async::spawn(remove_unawaited(*this, std::move(sandboxes)));
    } else {
      leftovers.insert(leftovers.end(), sandboxes.begin(), sandboxes.end());
    }
  }
  co_await remove_all(leftovers, Removal::careful);
}

Async<> Sandboxes::reconcile() {
  for (const auto& [name, provider] : context_.providers) {
    if (!context_.allowed_provider(name) && of_provider(name).empty()) continue;
    const provider::Description description = co_await provider->describe();
    if (!description.available()) continue;
    for (const Handle& sandbox : of_provider(name)) {
      if (description.capabilities.is_remote && !sandbox->is_busy())
        co_await sandbox->reapply_grant(*provider);
    }
    const auto inventory = co_await provider->inventory();
    if (inventory) co_await reconcile(name, *provider, *inventory);
    if (!inventory) log::warning("reconcile_failed", {{"error", inventory.error().message}});
  }
}

// The inventory is out of date already, so a sandbox that differs from it looks for itself.
Async<> Sandboxes::reconcile(const std::string& name, provider::Provider& provider,
                             const provider::Inventory& inventory) {
  std::set<std::string> known;
  std::vector<Handle> half_removed;
  for (const Handle& sandbox : of_provider(name)) {
    const std::string& id = sandbox->record().id;
    known.insert(id);
    if (sandbox->is_busy() || context_.spares.holds(id)) continue;
    if (sandbox->is_removing()) half_removed.push_back(sandbox);
    if (sandbox->lifecycle().presence() != sighting_in(inventory, id).presence) {
      sandbox->reconcile_later({Presence::unknown});
    }
  }
  for (const Handle& sandbox : half_removed) ignore(co_await remove(sandbox));

  for (const auto& [id, sighting] : inventory.machines) {
    if (!id.starts_with(context_.identity) || known.contains(id)) continue;
    // Asked now, since a spare may have become a sandbox's meanwhile.
    if (context_.spares.holds(id) || context_.version_cache.holds(id) || with_id(id)) continue;
    if (co_await provider.destroy(id)) log::info("orphan_removed", {{"id", id}});
  }
  for (const std::string& id : inventory.snapshots) {
    if (id.starts_with(context_.identity)) ignore(co_await drop_snapshot(context_, provider, id));
  }
}

}  // namespace berth::broker
