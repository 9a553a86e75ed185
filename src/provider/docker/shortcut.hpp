#pragma once

#include "provider/docker/engine.hpp"

namespace berth::provider::docker {

// The guest listens under this name in its state volume.
inline constexpr const char* shortcut_name = "guest.sock";

// A connection to a running guest that does not pass through the engine, which copies each byte
// several times. It can be had only by root on the engine's own host.
Result<UniqueFd> take_shortcut(Engine& engine, const json::Value& container,
                               std::string_view state_volume);

}  // namespace berth::provider::docker
