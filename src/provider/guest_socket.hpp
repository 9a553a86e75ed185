#pragma once

#include <memory>
#include <string>

#include "base/fd.hpp"
#include "provider/provider.hpp"

namespace berth::provider {

// For guests on the broker's own host: each listens at BERTH_HOME/run/ID.sock. The broker makes the
// socket and hands it over, so it can connect while the guest is still starting, and a refused
// connection means that the guest is gone.
class GuestSockets {
 public:
  explicit GuestSockets(const std::string& home) : folder_(home + "/run") {}

  [[nodiscard]] Result<UniqueFd> listen(const std::string& id) const;
  [[nodiscard]] Result<UniqueFd> open(const std::string& id) const;
  [[nodiscard]] Result<std::unique_ptr<ByteStream>> connect(const std::string& id) const;
  void remove(const std::string& id) const;

 private:
  [[nodiscard]] std::string path(const std::string& id) const;

  std::string folder_;
};

std::unique_ptr<ByteStream> stream_over(UniqueFd socket);

}  // namespace berth::provider
