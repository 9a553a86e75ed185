#pragma once

#include <cstdint>
#include <string>

#include "base/error.hpp"

namespace berth {

inline constexpr std::size_t swap_header_size = 4096;

// Makes swap space of a disk or a file that has that size and room for a header, and has the kernel
// use it.
Result<> turn_on_swap(const std::string& path, std::uint64_t bytes);

}  // namespace berth
