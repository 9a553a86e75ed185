#pragma once

#include <sys/types.h>

#include <string>

#include "base/fd.hpp"
#include "launcher/protocol.hpp"
#include "launcher/seccomp.hpp"

namespace berth::init {

// Holds every process of the sandbox, and is the top of what they can see.
inline constexpr const char* sandbox_cgroup = "/sys/fs/cgroup/berth-sandbox";

// Whatever of the guest's is the same for every sandbox.
struct Outfit {
  UniqueFd port;
  UniqueFd netfilter;
  launcher::SeccompFilter seccomp;
};

// Starts the guest as PID 1 of new namespaces, on the disks at /image and /machine. With a writable
// root it has all of root's powers, since the VM is the wall; otherwise it is hardened as on the
// host.
Result<pid_t> start_guest(const launcher::Request& plan, const Outfit& outfit,
                          const std::string& epoch);

}  // namespace berth::init
