#pragma once

#include "provider/registry.hpp"

namespace berth::provider {

// The guest as an ordinary process, with no isolation at all.
std::unique_ptr<Provider> make_local(const Context& context);

inline constexpr Kind local_kind{"local", {}, make_local};

}  // namespace berth::provider
