#pragma once

#include <map>
#include <memory>

#include "broker/members.hpp"
#include "provider/provider.hpp"
#include "store/builds.hpp"

namespace berth::broker {

struct Context;

// Deployed profiles, and what each makes of a request.
class Profiles {
 public:
  using Handle = std::shared_ptr<const store::ProfileRecord>;

  explicit Profiles(Context& context) : context_(context) {}

  Async<Result<>> load();

  [[nodiscard]] Handle find(const std::string& owner, const std::string& agent) const;  // Or null.
  [[nodiscard]] Result<Handle> require(const std::string& owner, const std::string& agent) const;
  [[nodiscard]] std::vector<Handle> all() const;
  // One of the owner's whose environment this is, or null.
  [[nodiscard]] Handle with_fingerprint(const std::string& owner,
                                        const std::string& fingerprint) const;

  // For a row that has been written or erased.
  void remember(store::ProfileRecord record);
  void forget(const std::string& owner, const std::string& agent);

  // The request over the profile that it brings, or else over that of its agent.
  [[nodiscard]] SandboxRequest expand(const std::string& owner,
                                      const SandboxRequest& request) const;

  // As much of what a profile asks for as the operator has granted: to everyone, to the owner, or
  // by deploying the agent.
  [[nodiscard]] EgressGrant granted(const std::string& owner, const std::string& agent,
                                    const EgressGrant& wanted) const;
  [[nodiscard]] EgressGrant operators_grant(const std::string& owner,
                                            const std::string& agent) const;
  // Says why that is less than was wanted, and what to do.
  static std::string explain_cut(const std::string& owner);

  // Returns the caller's values of the forwarded variables, sealed. Each that the caller has not
  // sent becomes one of the request's secrets, or is named as missing.
  [[nodiscard]] Result<StringMap> forward(const std::string& owner, SandboxRequest& request) const;

 private:
  Context& context_;
  std::map<std::pair<std::string, std::string>, Handle> by_agent_;
};

// Gives the request's agent the policies that it has for /memory and /skills, making the agent if
// need be. Blocks.
Result<> apply_policies(Context& context, const std::string& owner, const SandboxRequest& request);

}  // namespace berth::broker
