#include "launcher/machine_folder.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/accounts.hpp"
#include "base/files.hpp"
#include "launcher/disk.hpp"
#include "launcher/freezer.hpp"
#include "launcher/snapshot_folder.hpp"
#include "wire/codec.hpp"

namespace berth::launcher {
namespace {

constexpr const char* record_name = "record";

Result<> make_owned_folder(int dir, const char* name, mode_t mode, std::uint32_t owner) {
  if (::mkdirat(dir, name, mode) != 0) {
    return errno == EEXIST ? Result<>{} : fail_errno("make the machine's {}", name);
  }
  TRY(check(::fchownat(dir, name, owner, owner, AT_SYMLINK_NOFOLLOW), "hand over the machine's {}",
            name));
  if ((mode & S_IWOTH) != 0) TRY(check(::fchmodat(dir, name, mode, 0), "open up {}", name));
  return {};
}

// Ending PID 1 ends its whole namespace.
Result<> kill_guest(const Host& host, const MachineRecord& record) {
  const auto guest = PidFd::reattach(record.guest);
  if (!guest) return {};
  if (!guest->signal(SIGKILL)) {
    // An earlier launcher's user namespace is closed to this one, but its user may send signals.
    TRY(check(::seteuid(host.ids.first), "take the sandbox's user id"));
    const auto sent = guest->signal(SIGKILL);
    TRY(check(::seteuid(0), "take back the launcher's user id"));
    TRY(sent);
  }
  if (!record.freezer.empty()) ignore(thaw(record.freezer));  // On v1 the frozen cannot die.
  if (guest->wait(Seconds(60))) return {};
  return fail(Errc::timeout, "the sandbox's processes are stuck in the kernel; try again later");
}

Result<> release_resources(const Host& host, const std::string& id) {
  const MachineRecord record = TRY(read_record(host, id));
  TRY(kill_guest(host, record));
  return remove_cgroups(record.cgroups);
}

Result<std::string> freezer_of_running(const Host& host, const std::string& id) {
  MachineRecord record = TRY(read_record(host, id));
  if (!is_running(record.guest)) return fail(Errc::machine_lost, "its processes were killed");
  if (!record.freezer.empty()) return std::move(record.freezer);
  return fail(Errc::unsupported, "the machine was started without a cgroup that can be frozen");
}

Result<> remove_machine(const Host& host, const std::string& id) {
  TRY(release_resources(host, id));
  for (const auto& parent : host.cgroups.parents) {  // In case the record was lost.
    ignore(remove_cgroups(std::array{machine_cgroup(parent, id)}));
  }
  Stack held;
  for (const char* link : {"/last", "/base"}) {
    const auto stack = read_stack(host, host.machines.get(), id + link).value_or(Stack{});
    if (!stack.empty()) held.push_back(stack.front());
  }
  TRY(remove_atomically(host.machines.get(), id));
  // What is left here, as when another process is removing it too, shows in the next inventory.
  for (const std::string& snapshot : held) ignore(sweep_snapshot(host, snapshot));
  return {};
}

}  // namespace

Result<MachineRecord> read_record(const Host& host, const std::string& id) {
  const auto bytes = read_file(host.machines.get(), format("{}/{}", id, record_name));
  if (!bytes && bytes.error().code != Errc::file_not_found) return Failure(bytes.error());
  // A record that is cut short is from before a power loss, which ended all that it named.
  auto record = wire::decode<MachineRecord>(bytes.value_or("")).value_or(MachineRecord{});
  if (record.version <= MachineRecord{}.version) return record;
  return fail(Errc::unsupported, "the machine was started by a newer berth; use that to stop it");
}

bool has_record(const Host& host, const std::string& id) {
  return exists(host.machines.get(), format("{}/{}", id, record_name));
}

Result<UniqueFd> prepare_machine_folder(const Host& host, const Request& request) {
  TRY(make_directory(host.machines.get(), request.id, 0711));
  auto folder = TRY(open_at(host.machines.get(), request.id, O_PATH | O_DIRECTORY));
  if (request.limits.disk_bytes == 0) TRY(prepare_volumes(host.ids, request, folder.get()));
  return folder;
}

Result<> prepare_volumes(const IdScheme& ids, const Request& request, int folder) {
  const std::uint32_t root = ids.on_disk(0);
  const std::uint32_t user = ids.on_disk(sandbox_uid);
  TRY(make_owned_folder(folder, "workspace", 0755, user));
  TRY(make_owned_folder(folder, "work", 0755, user));
  TRY(make_owned_folder(folder, "tmp", 01777, root));
  if (request.writable_root) TRY(make_owned_folder(folder, "layers", 0700, root));
  if (request.supplied.empty()) return {};

  TRY(make_owned_folder(folder, "state", 0700, root));
  const auto state = TRY(open_at(folder, "state", O_PATH | O_DIRECTORY));
  for (const Supplied& supplied : request.supplied) {
    TRY(make_owned_folder(state.get(), supplied.name.c_str(), 0755, user));
  }
  if (request.limits.disk_bytes == 0) return {};
  // The guest could not make these on a full disk, and without them saves nothing.
  for (const char* name : supplied_names) {
    const auto lock = TRY(open_at(state.get(), format("{}.lock", name),
                                  O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600));
    TRY(check(::fchown(lock.get(), user, user), "hand over the guest's lock"));
  }
  return {};
}

Result<> write_record(int folder, const MachineRecord& record) {
  return write_file(folder, record_name, wire::encode(record), 0600);
}

Result<> pause_machine(const Host& host, const std::string& id) {
  return freeze(TRY(freezer_of_running(host, id)));
}

Result<> unpause_machine(const Host& host, const std::string& id) {
  return thaw(TRY(freezer_of_running(host, id)));
}

Result<> stop_machine(const Host& host, const std::string& id) {
  const auto release = [&] { return release_resources(host, id); };
  TRY(has_disk(host, id) ? stop_with_disk(host, id, release) : release());
  TRY(remove_tree(host.machines.get(), id + "/tmp"));
  return remove_tree(host.machines.get(), format("{}/{}", id, record_name));
}

Result<> destroy_machine(const Host& host, const std::string& id) {
  const auto remove = [&] { return remove_machine(host, id); };
  const bool may_be_mounted = has_disk(host, id) && has_record(host, id);
  return may_be_mounted ? destroy_with_disk(host, id, remove) : remove();
}

}  // namespace berth::launcher
