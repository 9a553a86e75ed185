#include "broker/broker.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::broker {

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

Async<Result<>> Broker::recover() {
  CO_TRY(co_await images.recover());
  co_return co_await sandboxes.recover();
}

}  // namespace berth::broker
