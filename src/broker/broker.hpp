#pragma once

#include <string>
#include <vector>

#include "broker/builds/image_builds.hpp"
#include "broker/builds/prebuilds.hpp"
#include "broker/context.hpp"
#include "broker/images.hpp"
#include "broker/sandboxes.hpp"
#include "broker/sessions.hpp"
#include "broker/terms.hpp"

namespace berth::broker {

// All that the API can do, with no HTTP in it.
struct Broker {
  explicit Broker(Context::Parts parts) : context(std::move(parts)) {}

  // Brings the database and what is really there into line. Call it before serving.
  Async<Result<>> recover();

  // From now on, commits what changes, frees what is no longer kept and reconciles, each on its
  // timer.
  void start_rounds();

  // Waits for the calls and orders that are under way, up to the drain timeout or until `hurry`,
  // and leaves all in order for the next broker.
  Async<> drain();
  void hurry();

  Async<Result<>> set_settings(Settings settings);
  [[nodiscard]] std::string metrics() const;

  // Also cuts down the grants that the member chose.
  Async<Result<>> change_member(const std::string& name, const MemberTerms& wanted);
  // Destroys all that the member owns. What a failure or a crash leaves, a later call or broker
  // does.
  Async<Result<>> revoke(std::string name);

  // Makes the profile that of its agent, and returns notes. Its environment must be ready. From the
  // operator, this grants the egress that it asks for.
  Async<Result<std::vector<std::string>>> deploy(const Caller& caller, SandboxRequest profile);
  // The choice is kept also while the provider is paused.
  Async<Result<>> toggle_prebuilds(const std::string& owner, const std::string& agent, bool is_on);
  // With its profile and secrets, and what was built for it alone. Refuses one that a sandbox uses.
  Async<Result<>> remove_agent(const std::string& owner, const std::string& agent);

  Context context;
  Images images{context};
  Sandboxes sandboxes{context, images};
  Terms terms{context, sandboxes};
  ImageBuilds image_builds{context, images, sandboxes};
  Prebuilds prebuilds{context, images, sandboxes};
  Sessions sessions{context.store,
                    [this](const std::string& owner) { return context.sign_as(owner, "session"); }};

 private:
  Async<Result<>> apply_ceiling(const std::string& owner);
  Async<> finish_changes_to_members();

  Async<> retire_environments(const std::string& owner, const std::string& agent,
                              std::optional<std::string> last);

  async::Mutex deploying_;
  async::Mutex revoking_;
  bool is_hurried_ = false;
};

// The provider's own findings, and then a real command in a real sandbox.
Async<Result<std::vector<Finding>>> diagnose(Broker& broker, const std::string& owner,
                                             const std::string& provider);

}  // namespace berth::broker
