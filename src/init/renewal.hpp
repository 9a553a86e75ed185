#pragma once

#include "init/protocol.hpp"

// What a VM that was restored from a file must not share with that file's other copies.
namespace berth::init {

// A folder with the files `boot_id` and `machine-id`, which the sandbox sees in their usual places.
inline constexpr const char* identity_folder = "/identity";

// Sets the clock, and reseeds the kernel's generator. Gives a new machine a new identity.
Result<> renew(const Order& order);

}  // namespace berth::init
