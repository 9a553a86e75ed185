#pragma once

#include "api/rest/call.hpp"

namespace berth::api::mcp {

// MCP's streamable HTTP, with one JSON reply to each request. The broker keeps nothing of a
// session, whose id only names its shell, so a client notices no restart.
std::span<const Route> routes();

}  // namespace berth::api::mcp
