#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/fd.hpp"
#include "base/units.hpp"

// What the guest's relays share. Their descriptors do not block.
namespace berth::guest {

inline constexpr std::size_t relay_read_size = 256 * kib;

// Nothing at the end of the stream.
std::optional<std::string_view> read_waiting(int fd, std::string& buffer);

// Drops the bytes if nobody will ever take them.
void write_what_fits(int fd, std::string& bytes);

// The relay's end, and the one that stands for the broker's connection.
Result<std::pair<UniqueFd, UniqueFd>> make_relay_pair();

}  // namespace berth::guest
