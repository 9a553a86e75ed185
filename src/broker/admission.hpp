#pragma once

#include <string>
#include <vector>

#include "broker/context.hpp"

namespace berth::broker {

struct Admitted {
  SandboxSpec spec;
  std::vector<std::string> notes;
};

Result<> check_available(const std::string& name, const provider::Description& provider);

Result<> check_enforced(EgressMode mode, const std::string& provider,
                        const provider::Capabilities& can);

// Refuses what only the operator may choose, and brings the defaults down to the member's quotas.
Result<SandboxRequest> bind_to_quotas(SandboxRequest request, const store::MemberRecord& member,
                                      const Policy& policy, const provider::Capabilities& can);

// Decides what a valid request gets from a provider. A resource setting that cannot be honoured is
// dropped with a note; isolation, egress or a root that cannot be is refused. `image` is null for
// the host image.
Result<Admitted> admit(const SandboxRequest& request, const Policy& policy,
                       const provider::Description& provider, const store::ImageRecord* image);

// Of the request's provider, which must be allowed. Tries disk limits first if it would have one.
Async<Result<provider::Description>> describe_for(Context& context, const std::string& owner,
                                                  const SandboxRequest& request);

// The default provider if it makes that kind and is available, or else the first allowed one that
// is.
Async<Result<std::string>> choose_provider(Context& context, MachineKind kind);

// `admit`, within a member's quotas.
Result<Admitted> admit_for(const Context& context, const Caller& caller,
                           const SandboxRequest& request, const provider::Description& provider,
                           const store::ImageRecord* image);

}  // namespace berth::broker
