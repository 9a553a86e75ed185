#pragma once

#include <string>

#include "base/fd.hpp"

// Loop devices that clear themselves once nothing has them open or mounted, so that no crash can
// leave one behind. A device holds its file's flock for as long as it lives: two devices on one
// file would each cache it, and ruin it.
namespace berth::launcher {

inline constexpr const char* loop_control = "/dev/loop-control";

struct LoopDevice {
  UniqueFd fd;
  std::string path;
};

// The device that `file` has already, or else a new one. Both of these take any descriptor of it.
Result<LoopDevice> loop_device_of(int file);

// Waits until `file` has no device, and opens it. It gets none while that stays open.
Result<UniqueFd> open_unattached(int file);

}  // namespace berth::launcher
