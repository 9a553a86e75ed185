#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "broker/images.hpp"
#include "broker/sandbox.hpp"
#include "workspace/manage.hpp"

namespace berth::broker {

using workspace::Idempotency;

// Has the last word on a new sandbox, after admission and before it is stored.
using Adapt = std::function<void(store::SandboxRecord&)>;

struct ForkRequest {
  std::vector<std::string> names;
  std::size_t count = 0;                // In place of names.
  std::optional<std::string> snapshot;  // Otherwise one is taken, and not kept.
  StringMap labels;                     // Over those of the original.
  bool is_by_member = false;
  Adapt adapt;

  [[nodiscard]] std::size_t size() const { return names.empty() ? count : names.size(); }
};

// Every owner's sandboxes, by name.
class Sandboxes {
 public:
  using Handle = std::shared_ptr<Sandbox>;

  struct Obtained {
    Handle sandbox;
    bool is_new = false;
  };

  Sandboxes(Context& context, Images& images);

  // Adopts what an earlier broker left running, and finishes the removals that it began.
  Async<Result<>> recover();

  // Looks for machines that have changed behind the broker's back, and removes those and the
  // snapshots that it made and no longer has a row for.
  Async<> reconcile();

  Async<Result<Obtained>> get_or_create(const Caller& caller, const SandboxRequest& request,
                                        const Idempotency& idempotency, Adapt adapt = {});

  // For a caller that will remove it. If the broker dies first, the next one does.
  Async<Result<Handle>> create_ephemeral(const Caller& caller, const SandboxRequest& request);

  // An ephemeral one for a build, from a request that has been admitted.
  struct Plan {
    SandboxSpec spec;
    Images::Image image;
    provider::Capabilities can;
  };
  Async<Result<Handle>> create_for_build(const std::string& owner, const Plan& plan,
                                         Assignment assignment);

  // Makes them all or none, and starts none.
  Async<Result<std::vector<Handle>>> fork(Handle source, const ForkRequest& request,
                                          const Idempotency& idempotency);

  [[nodiscard]] Result<Handle> find(const std::string& owner, const std::string& name) const;
  [[nodiscard]] Handle with_id(const std::string& id) const;  // Null if there is none.
  [[nodiscard]] std::vector<Handle> list(const std::string& owner) const;
  [[nodiscard]] std::vector<Handle> all() const;

  Async<Result<Report>> remove(Handle sandbox, Removal removal = Removal::careful);
  // Several at a time. The results are in the same order.
  Async<std::vector<Result<Report>>> remove_all(const std::vector<Handle>& sandboxes,
                                                Removal removal);

  // Removes the ephemeral ones, and those that are marked for removal.
  Async<> remove_leftovers();

 private:
  using Key = std::pair<std::string, std::string>;

  Async<Result<Obtained>> obtain(const Caller& caller, SandboxRequest asked,
                                 const Idempotency& idempotency, bool ephemeral, Adapt adapt = {});
  Async<> await_departing_writer(const std::string& owner, const std::string& workspace);
  [[nodiscard]] Handle find_earlier(const std::string& owner, const SandboxRequest& request,
                                    const Idempotency& idempotency) const;
  [[nodiscard]] Result<> check_room_for(const std::string& owner, std::size_t count) const;
  Result<store::SandboxRecord> compose(const Caller& caller, const SandboxRequest& asked,
                                       SandboxRequest request, const Idempotency& idempotency,
                                       const provider::Description& description,
                                       const Images::Image& image);
  [[nodiscard]] store::SandboxRecord draft(const std::string& owner,
                                           const std::optional<std::string>& name,
                                           const Idempotency& idempotency) const;
  Async<Result<>> add(std::span<const Handle> sandboxes,
                      const std::function<Result<>(store::Store&)>& first,
                      const json::Object& details);

  // forks.cpp
  [[nodiscard]] Result<std::vector<Handle>> find_forks(const std::string& owner,
                                                       const ForkRequest& request,
                                                       const Idempotency& idempotency) const;
  Async<Result<std::vector<Handle>>> fork_from(Handle source, const std::string& snapshot_id,
                                               const ForkRequest& request,
                                               const Idempotency& idempotency);

  // reconciling.cpp
  [[nodiscard]] std::vector<Handle> of_provider(const std::string& name) const;
  Async<> reconcile(const std::string& name, provider::Provider& provider,
                    const provider::Inventory& inventory);

  void remember(const Handle& sandbox);
  void forget(const Handle& sandbox);

  Context& context_;
  Images& images_;
  std::map<Key, Handle> by_name_;
  std::map<Key, Handle> by_idempotency_key_;
  std::map<std::string, Handle> by_id_;
};

}  // namespace berth::broker
