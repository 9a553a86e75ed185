#pragma once

#include <cstdint>
#include <string>

namespace berth {

// The bytes that a folder takes up, without following a link. It may be changing meanwhile; what
// cannot be read, or lies more than 512 folders deep, is left out.
std::uint64_t disk_use(int dir, const std::string& path);

}  // namespace berth
