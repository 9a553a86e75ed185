#pragma once

#include <sys/stat.h>

#include "base/error.hpp"

namespace berth {

// Into an empty file. Keeps holes, and shares blocks where the file system can.
Result<> copy_data(int source, const struct stat& status, int copy);

}  // namespace berth
