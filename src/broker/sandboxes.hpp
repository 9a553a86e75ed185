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

  Async<Result<Obtained>> get_or_create(const std::string& owner, const SandboxRequest& request,
                                        const Idempotency& idempotency);

  // For a caller that will remove it. If the broker dies first, the next one does.
  Async<Result<Handle>> create_ephemeral(const std::string& owner, const SandboxRequest& request);

  [[nodiscard]] Result<Handle> find(const std::string& owner, const std::string& name) const;
  [[nodiscard]] std::vector<Handle> list(const std::string& owner) const;

  [[nodiscard]] std::vector<Handle> needing_round() const;

  Async<Result<Report>> remove(Handle sandbox, Removal removal = Removal::careful);

  // Removes the ephemeral ones, and those that are marked for removal.
  Async<> remove_leftovers();

 private:
  using Key = std::pair<std::string, std::string>;

  Async<Result<Obtained>> obtain(const std::string& owner, const SandboxRequest& request,
                                 const Idempotency& idempotency, bool ephemeral);
  Async<> await_departing_writer(const std::string& owner, const std::string& workspace);
  [[nodiscard]] Handle find_earlier(const std::string& owner, const SandboxRequest& request,
                                    const Idempotency& idempotency) const;
  [[nodiscard]] Result<Images::Image> image_for(const std::string& owner,
                                                const std::string& name) const;
  void remember(const Handle& sandbox);
  void forget(const Handle& sandbox);

  Context& context_;
  Images& images_;
  std::map<Key, Handle> by_name_;
  std::map<Key, Handle> by_idempotency_key_;
};

}  // namespace berth::broker
