#pragma once

#include "guest/helper.hpp"

namespace berth::guest {

// Forks a worker that saves or restores a folder. It is not part of the workload: files must be
// saved whoever owns them, and even when the workload has used up its memory or processes.
Result<Helper> start_tree_worker(const Options& options, const wire::StartTreeJob& job);

}  // namespace berth::guest
