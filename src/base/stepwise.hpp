#pragma once

#include <cstdint>
#include <string_view>

#include "base/fd.hpp"

namespace berth {

// openat2 for a kernel that lacks it, as gVisor does: the kernel is given one name at a time, and
// follows no link. Sets errno on failure, to ENOSYS if it cannot keep the promise that `resolve`
// asks for. It keeps RESOLVE_BENEATH and RESOLVE_NO_SYMLINKS, and with either
// RESOLVE_NO_MAGICLINKS. It creates nothing.
UniqueFd open_stepwise(int dir, std::string_view path, int flags, std::uint64_t resolve);

}  // namespace berth
