#pragma once

#include "broker/sandboxes.hpp"

// Keeps sandboxes from filling the file system that holds BERTH_HOME. `FloorRules` decides.
namespace berth::broker {

// Fails with `no_space` while less than the floor is free, or would be after `more` bytes.
Result<> check_floor(const Context& context, std::uint64_t more = 0);

// Watches the disk for ever, restrains those who write below the floor, and releases them when
// there is room.
Async<> guard_floor(Context& context, Sandboxes& sandboxes);

}  // namespace berth::broker
