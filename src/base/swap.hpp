#pragma once

#include <cstdint>
#include <string>

#include "base/error.hpp"

namespace berth {

// Makes swap space of a disk or a file of that size, and has the kernel use it.
Result<> turn_on_swap(const std::string& path, std::uint64_t bytes);

}  // namespace berth
