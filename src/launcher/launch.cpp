#include "launcher/launch.hpp"

#include <linux/sched.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "base/files.hpp"
#include "base/unix_socket.hpp"
#include "launcher/ballast.hpp"
#include "launcher/confine.hpp"
#include "launcher/disk.hpp"
#include "launcher/host_image.hpp"
#include "launcher/machine_folder.hpp"
#include "launcher/mounts.hpp"
#include "launcher/overlays.hpp"
#include "wire/codec.hpp"

namespace berth::launcher {
namespace {

Result<> check_supported(const Host& host, const Request& request) {
  if (request.has_root() && !host.facts.has_writable_root) {
    return fail(Errc::unsupported, "this host has no writable roots; `berth doctor` says why");
  }
  if (const auto obstacle = request.limits.disk_bytes > 0 ? obstacle_to_disks() : std::nullopt) {
    return fail(Errc::unsupported, "{}", obstacle->sentence());
  }
  if (!request.image.empty()) return {};
  if (request.writable_root && !host.facts.has_writable_host_image) {
    return fail(Errc::unsupported, "this host cannot make the host image writable");
  }
  for (const auto& name : host_program_folders()) {
    if (is_within(host.real_folder, "/" + name)) {
      return fail(Errc::unsupported,
                  "the host image shows /{0} to sandboxes, and BERTH_HOME is in it; move "
                  "BERTH_HOME out of /{0}, or use an imported image",
                  name);
    }
  }
  return {};
}

Result<> record_machine(const Host& host, const Request& request, int folder, pid_t guest) {
  MachineRecord record{.freezer = freezer_of(host.cgroups, request.id),
                       .memory_counter = memory_counter_of(host.cgroups, request.id),
                       .started_ms = unix_time_ms()};
  if (guest != 0) record.guest = TRY(identify(guest));
  for (const auto& parent : host.cgroups.parents) {
    record.cgroups.push_back(machine_cgroup(parent, request.id));
  }
  return write_record(folder, record);
}

// Like fork. The child makes its other namespaces itself, while this process carries on.
Result<pid_t> fork_sandbox(const Host& host, const Request& request) {
  clone_args arguments{.flags = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID, .exit_signal = SIGCHLD};
  UniqueFd cgroup;
  if (host.cgroups.unified) {
    const char* leaf = request.program.empty() ? "/guest" : "/workload";
    cgroup =
        TRY(open_directory(AT_FDCWD, machine_cgroup(host.cgroups.parents[0], request.id) + leaf));
    arguments.flags |= CLONE_INTO_CGROUP;
    arguments.cgroup = cgroup.get();
  }
  const long pid = ::syscall(SYS_clone3, &arguments, sizeof arguments);
  if (pid < 0 && errno == ENOSPC) {
    return fail(Errc::busy, "the host has its limit of namespaces; raise the user.max_* sysctls");
  }
  return static_cast<pid_t>(TRY(check(pid, "make the sandbox's namespaces")));
}

// The scheduler tends to queue a new child behind its parent, and here the two have work to do at
// once.
void move_off_this_cpu(pid_t child) {
  cpu_set_t allowed;
  const int here = ::sched_getcpu();
  if (here < 0 || ::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(here, &others);
  ::sched_setaffinity(child, sizeof others, &others);
  ::sched_setaffinity(child, sizeof allowed, &allowed);
}

Result<UniqueFd> mount_disk(const Host& host, const Request& request, std::uint64_t attributes,
                            int user_namespace) {
  const std::uint64_t limit = request.limits.disk_bytes;
  if (!has_disk(host, request.id)) TRY(make_disk(host, request.id, {.bytes = limit}));
  const Disk disk = TRY(Disk::open_repaired(host, request.id));
  TRY(remove_tree(disk.root(), "tmp"));
  TRY(check(::fchmod(disk.root(), 0711), "close the sandbox's disk"));
  TRY(set_limit(disk.root(), limit));
  TRY(prepare_volumes(host.ids, request, disk.root()));
  return disk.mount_again(attributes, user_namespace);
}

// In the order that `enter_root` takes them.
Result<> send_mounts(const Host& host, const Request& request, const Stack& stack,
                     std::uint32_t first_id, pid_t child, int gate) {
  const UniqueFd ids = TRY(namespace_for_mounts(host.ids, child));
  constexpr std::uint64_t image_flags = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV;
  const std::uint64_t nosuid = request.has_root() ? 0 : MOUNT_ATTR_NOSUID;
  const std::string image = request.image.empty() ? TRY(prepare_host_image(host)) : request.image;
  const auto copy_machine = [&] {
    return detached_copy(host.machines.get(), request.id, MOUNT_ATTR_NODEV | nosuid, ids.get());
  };
  const auto copy_snapshots = [&] {
    return detached_copy(host.snapshots.get(), ".", image_flags, ids.get());
  };

  std::vector<UniqueFd> mounts;
  mounts.push_back(TRY(request.limits.disk_bytes > 0
                           ? mount_disk(host, request, MOUNT_ATTR_NODEV | nosuid, ids.get())
                           : copy_machine()));
  if (!stack.empty()) mounts.push_back(TRY(copy_snapshots()));
  mounts.push_back(TRY(detached_copy(host.images.get(), image, image_flags | nosuid, ids.get())));
  if (request.image.empty() && request.writable_root) {
    for (const auto& name : host_program_folders()) {
      mounts.push_back(TRY(detached_copy(AT_FDCWD, "/" + name, image_flags, ids.get())));
    }
  }
  if (!stack.empty()) {
    for (UniqueFd& volume : TRY(mount_data_volumes(host, request, stack, TRY(copy_machine()).get(),
                                                   TRY(copy_snapshots()).get(), first_id))) {
      mounts.push_back(std::move(volume));
    }
  }
  for (const std::string& base : request.bases) {
    mounts.push_back(TRY(detached_copy(host.images.get(), base, image_flags, ids.get())));
  }
  std::vector<int> fds;
  fds.reserve(mounts.size());
  for (const UniqueFd& mount : mounts) fds.push_back(mount.get());
  return send_packet(gate, "go", fds);
}

// Everything that the child waits for. If this fails, or the launcher dies, the child just exits.
Result<> provision(const Host& host, const Request& request, const Stack& stack,
                   std::uint32_t first_id, pid_t child, int gate, int reply) {
  TRY(write_id_maps(child, host.ids, first_id));
  const auto folder = TRY(prepare_machine_folder(host, request));
  TRY(record_machine(host, request, folder.get(), child));
  if (!host.cgroups.unified) TRY(make_cgroups(host.cgroups, request.id, request.limits, first_id));
  const bool is_quick = stack.empty() && request.limits.disk_bytes == 0;
  if (is_quick) return send_mounts(host, request, stack, first_id, child, gate);

  if (TRY(check(::fork(), "start a process")) > 0) return {};
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const auto sent = send_mounts(host, request, stack, first_id, child, gate);
  if (!sent) ignore(send_packet(reply, wire::encode(Reply{sent.error()})));
  ::_exit(EXIT_SUCCESS);
}

}  // namespace

Result<> launch(const Host& host, const Request& request, const GuestFds& fds) {
  TRY(check_supported(host, request));
  if (has_record(host, request.id)) return fail(Errc::conflict, "the machine is not stopped");
  if (request.must_exist && !exists(host.machines.get(), request.id)) {
    return fail(Errc::machine_lost, "the machine's folder is gone");
  }
  const Stack stack = TRY(read_stack(host, host.machines.get(), request.id + "/base"));
  const IdClaim ids = TRY(claim_ids(host.ids));
  if (host.cgroups.unified) {  // The guest is born into its cgroup, so that comes first.
    TRY(record_machine(host, request, TRY(prepare_machine_folder(host, request)).get(), 0));
    TRY(make_cgroups(host.cgroups, request.id, request.limits, ids.first));
  }

  auto [gate, child_gate] = TRY(make_packet_pair());
  const pid_t child = TRY(fork_sandbox(host, request));
  if (child == 0) {
    gate.reset();
    become_guest(host, request, stack, fds, ids.lock.get(), child_gate.get());
  }
  move_off_this_cpu(child);
  return provision(host, request, stack, ids.first, child, gate.get(), fds.reply);
}

}  // namespace berth::launcher
