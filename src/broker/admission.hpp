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

// Decides what a valid request gets from a provider. A resource setting that cannot be honoured is
// dropped with a note; isolation, egress or a root that cannot be is refused. `image` is null for
// the host image.
Result<Admitted> admit(const SandboxRequest& request, const Policy& policy,
                       const provider::Description& provider, const store::ImageRecord* image);

}  // namespace berth::broker
