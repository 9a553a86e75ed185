#pragma once

#include <malloc.h>

#include "base/units.hpp"

namespace berth {

// By default malloc maps each large buffer afresh, and bulk transfers then spend their time in page
// faults. Call this once, before starting threads.
inline void reuse_large_buffers() {
  ::mallopt(M_MMAP_THRESHOLD, 2 * mib);
  ::mallopt(M_TRIM_THRESHOLD, 8 * mib);
  ::mallopt(M_ARENA_MAX, 1);
}

}  // namespace berth
