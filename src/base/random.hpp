#pragma once

#include <cstddef>
#include <string>

namespace berth {

// `bytes` bytes from the kernel's generator, as twice as many hexadecimal digits.
std::string random_hex(std::size_t bytes);

}  // namespace berth
