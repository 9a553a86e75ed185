#pragma once

#include "launcher/host.hpp"
#include "launcher/launch.hpp"
#include "launcher/snapshot_folder.hpp"

// What a new sandbox's first process does to itself before it becomes the guest.
namespace berth::launcher {

// Makes the network, IPC and UTS namespaces, with only loopback up.
Result<> isolate_network(bool with_cgroup_namespace);

// Root of the sandbox where it has a range of ids; otherwise its one user.
Result<> become_guest_user(const IdScheme& ids);

// Waits on `gate` for the launcher's part. `id_lock` may be -1.
[[noreturn]] void become_guest(const Host& host, const Request& request, const Stack& stack,
                               const GuestFds& fds, int id_lock, int gate);

}  // namespace berth::launcher
