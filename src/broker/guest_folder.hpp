#pragma once

#include <memory>

#include "broker/guest_client.hpp"
#include "workspace/sync.hpp"

namespace berth::broker {

// A folder reached through tree jobs in a guest. It is for an offloaded job: each call blocks while
// the event loop does the talking.
class GuestFolder final : public workspace::RemoteFolder {
 public:
  // `guest` must outlive this.
  GuestFolder(const std::shared_ptr<GuestClient>& guest, const workspace::Binding& binding,
              const std::string& user);

  Result<Was> restore(const tree::Digest& held, const Send& send) override;
  Result<> scan(const std::optional<tree::Digest>& held, bool with_chunks,
                const Receive& receive) override;
  Result<std::uint64_t> update(const Send& send) override;

 private:
  const std::shared_ptr<GuestClient>& guest_;
  wire::StartTreeJob job_;
};

}  // namespace berth::broker
