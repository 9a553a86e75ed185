#pragma once

#include <cstdint>

#include "base/error.hpp"

// Bends all that the workload sends beyond its loopback back to the gateway. This is a convenience
// and not a wall: the sandbox has no interface that leads out. Needs CAP_NET_ADMIN.
namespace berth::guest {

// DNS goes to the resolver, TCP to the gateway's address at `port`, and the rest fails at once.
Result<> redirect_ipv4(int netfilter, std::uint16_t port);

// Likewise for what the machine would forward, such as its containers' connections.
Result<> redirect_forwarded(int netfilter, std::uint16_t port);

// TCP goes to ::1 at `port`.
Result<> redirect_ipv6(int netfilter, std::uint16_t port);

}  // namespace berth::guest
