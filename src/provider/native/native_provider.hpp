#pragma once

#include <array>

#include "provider/registry.hpp"

namespace berth::provider {

inline constexpr std::array<std::string_view, 2> saved_state_models{"in_place", "snapshot"};
inline constexpr std::array native_options{Option{"cgroup"},
                                           Option{"saved_state", saved_state_models}};

// Namespaces, cgroups and seccomp on the broker's own kernel, made by the launcher.
std::unique_ptr<Provider> make_native(const Context& context);

}  // namespace berth::provider
