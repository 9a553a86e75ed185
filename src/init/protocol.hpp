#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "launcher/protocol.hpp"

// What berthd asks of a VM's first process. Each message is a line of base64 on a virtio port,
// where a connection may leave half a line, or an answer, for the next. A paused VM keeps the init
// that it has, so these only grow at their ends.
namespace berth::init {

inline constexpr std::string_view control_port = "berth.init";
inline constexpr std::string_view guest_port = "berth.guest";
inline constexpr std::size_t max_line = 16'384;

enum class Action : std::uint8_t {
  greet,
  start,   // Takes up the disks, and starts the guest.
  freeze,  // Stops every process, and flushes the disks.
  thaw,
  shut_down,  // Ends every process, and flushes the disks.
};

struct Order {
  std::string id;
  Action action = Action::greet;

  // For `start` and `thaw`, since the VM may be a copy of one that was saved long ago.
  std::string machine;
  std::int64_t time_ms = 0;
  std::string entropy;

  launcher::Request plan;
};

struct Answer {
  std::string id;
  std::optional<Error> error;
};

}  // namespace berth::init
