#pragma once

#include <span>

#include "launcher/fittings.hpp"
#include "launcher/snapshot_folder.hpp"

// The file system that a sandbox sees.
namespace berth::launcher {

// Builds what all sandboxes have in common (/dev, /sys, the host's programs) once, on a tmpfs in
// the launcher's own mount namespace, and makes that the working directory. Each new sandbox
// inherits a copy of this stage, and needs no access to the folders above it.
Result<> enter_stage(int folder, const CgroupLayout& cgroups, const std::string& guest_program);

// The stage's copy of the guest: read-only, and runnable by any id, however the original is kept.
inline constexpr const char* staged_guest = "berth-guest";
inline constexpr const char* staged_kvm = "dev+kvm/kvm";

// In a new sandbox: assembles its root on the stage, and makes it "/". `mounts` are the machine's
// folder; the snapshots, if `stack` has any; the image; for a writable host image each of the
// host's program folders; and with snapshots, the data volumes.
// Returns the guest's state folder, if it has one.
Result<UniqueFd> enter_root(const Host& host, const Request& request, const Stack& stack,
                            std::span<const UniqueFd> mounts);

}  // namespace berth::launcher
