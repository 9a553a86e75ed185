#pragma once

#include <array>

#include "provider/registry.hpp"

namespace berth::provider {

inline constexpr std::array<std::string_view, 2> open_networks{"broker", "bridge"};
inline constexpr std::array<std::string_view, 2> docker_streams{"auto", "engine"};
inline constexpr std::array docker_options{Option{"host"}, Option{"runtime"}, Option{"network"},
                                           Option{"open_network", open_networks},
                                           Option{"stream", docker_streams}};

// Hardened containers, made by a Docker engine of which the broker needs only the socket.
std::unique_ptr<Provider> make_docker(const Context& context);

inline constexpr Kind docker_kind{"docker", docker_options, make_docker};

}  // namespace berth::provider
