#pragma once

#include "guest/helper.hpp"

namespace berth::guest {

// Forks a worker for the job. It is part of the workload, so it can do just what the sandbox's user
// could do from a shell, and what it writes counts against the sandbox's memory.
Result<Helper> start_file_worker(const Options& options, const wire::StartFileJob& job);

}  // namespace berth::guest
