#pragma once

#include <string>
#include <vector>

#include "async/async.hpp"
#include "provider/registry.hpp"
#include "store/store.hpp"
#include "workspace/repository.hpp"

namespace berth::broker {

// Whoever presents SANDBOX_BROKER_TOKEN.
inline constexpr std::string_view operator_owner = "operator";

// What the operator has decided for the deployment.
struct Policy {
  std::string default_provider;
  std::vector<std::string> allowed_providers;
  std::string default_image{host_image};
  bool require_limits = false;
  bool allow_writable_root = true;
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
  };

  explicit Context(Parts parts)
      : home(std::move(parts.home)),
        policy(std::move(parts.policy)),
        providers(std::move(parts.providers)),
        store(std::move(parts.store)),
        repository(store.catalog(), std::move(parts.blobs), std::move(parts.workspace_options)) {}

  std::string home;
  Policy policy;
  provider::Providers providers;
  store::Store store;
  workspace::Repository repository;

  // Any that berth has: what was made under an earlier policy must still be removable.
  [[nodiscard]] Result<provider::Provider*> provider(const std::string& name) const;

  [[nodiscard]] Result<provider::Provider*> allowed_provider(const std::string& name) const;

  // Runs `change(store)` off the event loop. Changes happen in the order of these calls.
  template <typename Change>
  auto with_store(Change change) {
    return async::offload(async::Lane::database, [this, change] { return change(store); });
  }
};

}  // namespace berth::broker
