#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "async/ration.hpp"
#include "broker/builds/builds.hpp"
#include "broker/builds/cleanups.hpp"
#include "broker/gate.hpp"
#include "broker/journal.hpp"
#include "broker/members.hpp"
#include "broker/metrics.hpp"
#include "broker/profiles.hpp"
#include "broker/secrets.hpp"
#include "broker/spares.hpp"
#include "broker/version_cache.hpp"
#include "egress/dialer.hpp"
#include "lifecycle/breaker.hpp"
#include "provider/registry.hpp"
#include "store/store.hpp"
#include "workspace/repository.hpp"

namespace berth::storage {
class Storage;
}

namespace berth::broker {

// Where previews are served: at PORT-ID.DOMAIN.
struct PreviewSite {
  bool is_secure = false;
  std::string domain = "localhost";
  std::uint16_t port = 0;
};

// What the operator has decided for the deployment.
struct Policy {
  std::string default_provider;
  std::vector<std::string> allowed_providers;
  std::set<std::string> paused_providers;  // They admit no build, and no boot from a prebuild.
  std::string default_image;               // Empty for each provider's own.
  EgressGrant default_egress;
  bool require_limits = false;
  bool allow_writable_root = true;
  bool allow_public_ports = false;     // Of E2B sandboxes.
  std::uint64_t free_space_floor = 0;  // Zero for the default, which depends on the disk.
  Settings settings;                   // From /v1/settings. A sandbox's own come before them.
};

struct LifecycleOptions {
  std::optional<std::int64_t> idle_ms;  // SANDBOX_IDLE_MINUTES
  Milliseconds heartbeat_interval = Seconds(30);
  Milliseconds reconcile_interval = Seconds(60);
  Milliseconds journal_interval{100};
  Milliseconds breaker_pause = Seconds(30);
  Milliseconds drain_timeout = Seconds(10);
  Caps caps;
  PoolOptions pool;
  VersionCacheOptions version_cache;
};

// What one owner has of things that all owners draw on. A member gets half of each at most.
struct Share {
  Share(bool is_member, std::size_t all_connections)
      : transfers(is_member ? 8 : 16),
        lookups(is_member ? 8 : 16),
        room_for_connections(all_connections / (is_member ? 2 : 1)) {}

  async::Semaphore transfers;  // Threads of those lanes.
  async::Semaphore lookups;
  std::size_t room_for_connections;
};

// What every part of the broker works with.
struct Context {
  struct Parts {
    std::string home;
    Policy policy;
    provider::Providers providers;
    store::Store store;
    std::unique_ptr<workspace::BlobStore> blobs;
    workspace::Options workspace_options;
    LifecycleOptions lifecycle;
    crypto::Key key;
    egress::Options egress;
    BuildOptions building;
  };

  explicit Context(Parts parts)
      : home(std::move(parts.home)),
        policy(std::move(parts.policy)),
        providers(std::move(parts.providers)),
        store(std::move(parts.store)),
        repository(store.catalog(), std::move(parts.blobs), std::move(parts.workspace_options)),
        lifecycle(parts.lifecycle),
        building(parts.building),
        secrets(store, std::move(parts.key)),
        dialer(std::move(parts.egress)) {}

  std::string home;
  Policy policy;
  provider::Providers providers;
  store::Store store;
  workspace::Repository repository;
  const LifecycleOptions lifecycle;
  const BuildOptions building;
  Secrets secrets;
  egress::Dialer dialer;

  storage::Storage* storage = nullptr;  // The repository's blob store.
  std::string operator_token;
  Members members{store};
  std::size_t max_connections = 0;  // From all sandboxes to the network.
  std::size_t connections = 0;
  std::map<std::string, Share> shares;
  PreviewSite preview_site;
  bool has_tls = false;
  std::string console_url;  // Where browsers find the broker, if the operator has said.
  std::function<Result<>()> open_side_port;  // Does nothing if the broker has a TCP port.
  std::uint16_t side_port = 0;

  std::string identity;  // Begins the id of each machine and snapshot that is this broker's.
  Journal journal{store};
  Metrics metrics;
  Gate gate{lifecycle.caps};
  std::map<std::pair<std::string, std::string>, lifecycle::Breaker> breakers;  // Provider, image.
  std::set<std::string> snapshots_in_making;
  std::set<std::string> missing_images;  // The ids of those that a restore could not bring back.
  async::Semaphore copies_of_snapshots{2};

  Spares spares{*this, lifecycle.pool};
  VersionCache version_cache{*this, lifecycle.version_cache};
  Profiles profiles{*this};
  Builds builds{*this};
  Cleanups cleanups{*this};
  async::Event prebuilds_due;

  bool is_draining = false;
  int calls_under_way = 0;
  int orders_under_way = 0;
  async::Event work_ended;
  async::Event sandbox_woke;

  // Any that berth has: what was made under an earlier policy must still be removable.
  [[nodiscard]] Result<provider::Provider*> provider(const std::string& name) const;

  [[nodiscard]] Result<provider::Provider*> allowed_provider(const std::string& name) const;

  // For a machine, a snapshot or an image.
  [[nodiscard]] std::string new_id() const;

  // Signs `message` so that the signature changes when the owner's token does.
  [[nodiscard]] std::string sign_as(const std::string& owner, std::string_view message) const;

  // For files that no later broker needs.
  [[nodiscard]] std::string scratch() const { return home + "/imports"; }

  Share& share_of(const std::string& owner) {
    return shares.try_emplace(owner, owner != operator_owner, max_connections).first->second;
  }

  // Runs `change(store)` off the event loop. Changes happen in the order of these calls.
  template <typename Change>
  auto with_store(Change change) {
    return async::offload(async::Lane::database, [this, change] { return change(store); });
  }
};

}  // namespace berth::broker
