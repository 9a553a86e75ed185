#pragma once

#include "crypto/tls.hpp"
#include "daemon/config.hpp"

// What the configuration's files and the environment say of berthd's network. These block.
namespace berth::daemon {

// Nothing if berthd is to speak plain HTTP.
Result<std::optional<crypto::TlsServer>> load_tls(const Config& config);

// The proxy is the configuration's, or else that of HTTPS_PROXY and the like.
Result<egress::Options> load_egress_options(const Config& config);

}  // namespace berth::daemon
