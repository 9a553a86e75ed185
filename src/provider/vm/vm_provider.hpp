#pragma once

#include <array>

#include "provider/registry.hpp"

namespace berth::provider {

inline constexpr std::array<std::string_view, 3> accelerators{"auto", "kvm", "tcg"};
inline constexpr std::array vm_options{Option{"accelerator", accelerators}, Option{"kernel"}};

// A kernel of its own for each sandbox, under QEMU. The context's base is the native provider.
std::unique_ptr<Provider> make_vm(const Context& context);

inline constexpr Kind vm_kind{
    .name = "vm", .options = vm_options, .make = make_vm, .built_on = "native"};

}  // namespace berth::provider
