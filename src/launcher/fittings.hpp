#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/capabilities.hpp"
#include "base/fd.hpp"
#include "launcher/protocol.hpp"

// What a sandbox has whether it is in namespaces of the host or in a VM. Its root is assembled at
// `root`, from its own folders in `machine`, both in the working directory.
namespace berth::launcher {

inline constexpr std::string_view hostname = "sandbox";

// What the guest needs to act as any user.
inline constexpr CapabilitySet capabilities_for_users = capability_set(
    {CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_KILL, CAP_SETGID, CAP_SETUID});

// Makes a folder with the harmless devices of /dev, and the usual links.
Result<> furnish_dev(const std::string& folder);
Result<> link_within_dev(const std::string& folder);

// /dev/pts and /dev/shm.
Result<> mount_within_dev(const Limits& limits, bool has_tty_group);

// Returns the guest's way into the state folder: a mount of its own, so that ".." leads nowhere.
Result<UniqueFd> mount_supplied(std::span<const Supplied> supplied);

// Names the machine, and brings up its loopback.
Result<> prepare_network();

// For after the root has been entered.
Result<> hand_folders_to(const std::string& user);

// These write to the procfs that is mounted at `proc`.
void free_low_ports(const std::string& proc);
void cap_shared_memory(const std::string& proc, const Limits& limits);

// `for_guest` become inheritable, so the bounding set, which caps what the workload can ever have,
// need not hold them.
Result<> limit_capabilities(CapabilitySet for_guest, CapabilitySet bounding);

}  // namespace berth::launcher
