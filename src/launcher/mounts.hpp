#pragma once

#include <cstdint>
#include <string>

#include "base/fd.hpp"

namespace berth::launcher {

Result<> mount_new(const char* type, const std::string& target, unsigned long flags,
                   const std::string& options = "");

// Includes the mounts beneath `source`.
Result<> bind_mount(const std::string& source, const std::string& target);

// Adds MOUNT_ATTR_* flags to the mount at `target` and all beneath it.
Result<> restrict_mounts(const std::string& target, std::uint64_t attributes);

// A private copy of the mount at `path`, attached nowhere. Given a user namespace, a file that
// belongs to id N on disk belongs to that namespace's N in the copy. The last name in `path` is
// not followed.
Result<UniqueFd> detached_copy(int dir, const std::string& path, std::uint64_t attributes,
                               int user_namespace = -1);

// The same for a mount that is attached nowhere yet. `what` names it in an error.
Result<> adjust_detached(int mount, const std::string& what, std::uint64_t attributes,
                         int user_namespace);

Result<> attach(int mount, const std::string& target);

}  // namespace berth::launcher
