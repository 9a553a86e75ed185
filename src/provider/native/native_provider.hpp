#pragma once

#include <array>

#include "provider/registry.hpp"

namespace berth::provider {

inline constexpr std::array<std::string_view, 1> native_options{"cgroup"};

// Namespaces, cgroups and seccomp on the broker's own kernel, made by the launcher.
std::unique_ptr<Provider> make_native(const Context& context);

}  // namespace berth::provider
