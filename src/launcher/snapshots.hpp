#pragma once

#include "launcher/host.hpp"

// Between a machine's folder and a snapshot. Both block.
namespace berth::launcher {

// Holds the workload still, if it can, while the changes are copied. Durable when it returns.
Result<> take_snapshot(const Host& host, const Request& request);

// The same for a machine that is not needed again, whose files are moved. That is not durable, but
// a snapshot that comes to lie on it makes it so.
Result<> turn_into_snapshot(const Host& host, const Request& request);

// Makes the machine's folder, with the snapshot beneath it, all or nothing. Copies none of its
// files, unless the machine has a disk limit; then it copies them all.
Result<> restore_snapshot(const Host& host, const Request& request);

}  // namespace berth::launcher
