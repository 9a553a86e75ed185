#include "launcher/snapshots.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/defer.hpp"
#include "base/disk_use.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "launcher/ballast.hpp"
#include "launcher/disk.hpp"
#include "launcher/freezer.hpp"
#include "launcher/host_image.hpp"
#include "launcher/layer.hpp"
#include "launcher/machine_folder.hpp"
#include "launcher/overlays.hpp"
#include "wire/codec.hpp"

namespace berth::launcher {
namespace {

// Each layer slows the lookup of a name that it lacks.
constexpr std::size_t max_layers = 32;
constexpr std::uint64_t negligible_bytes = 32 * mib;

// What the guest knows of /workspace. Its other folders are filled afresh from the broker's store.
constexpr const char* older_cache_file = "workspace.cache";
constexpr const char* newer_cache_file = "workspace.next";
constexpr const char* boot_file = "workspace.boot";
constexpr const char* moves_file = "workspace.moves";
constexpr const char* fill_file = "fill";  // How much of its disk the machine had in use.

constexpr const char* unsynced_file = "unsynced";  // Its contents may not be on disk yet.

struct Manifest {
  std::string boot_id;  // It is not synced, so it counts for nothing after a reboot.
  std::vector<Noted> volumes;
};

Manifest read_manifest(const Host& host, const std::string& id) {
  const auto bytes = read_file(host.snapshots.get(), id + "/manifest", 4 * gib).value_or("");
  return wire::decode<Manifest>(bytes, SIZE_MAX).value_or(Manifest{});
}

// Layers keep the files that later ones replace. Writing all afresh once they have grown threefold
// bounds that, at a cost in proportion to what has been written since the last time.
bool is_overgrown(const Host& host, const Stack& stack) {
  std::uint64_t total = 0;
  std::uint64_t largest = 0;
  for (const std::string& id : stack) {
    const auto text = read_file(host.snapshots.get(), id + "/size").value_or("");
    const auto size = parse_number<std::uint64_t>(text).value_or(0);
    total += size;
    largest = std::max(largest, size);
  }
  return stack.size() >= max_layers || total > (3 * largest) + negligible_bytes;
}

Result<> copy_state(int from, int to, Durability& durability) {
  const bool has_newer = exists(from, format("state/{}", newer_cache_file));
  for (const char* name :
       {has_newer ? newer_cache_file : older_cache_file, boot_file, moves_file}) {
    const std::string path = format("state/{}", name);
    struct stat status{};
    const auto file = open_regular(from, path, status);
    if (file) durability.add(TRY(copy_regular(file->get(), status, to, path)));
  }
  return {};
}

// The paths in a machine's folder, each with the part of the image that lies beneath it.
Result<std::vector<std::pair<std::string, UniqueFd>>> volumes_of(const Host& host,
                                                                 const Request& request) {
  std::vector<std::pair<std::string, UniqueFd>> volumes;
  volumes.reserve(data_volumes.size());
  for (const char* name : data_volumes) volumes.emplace_back(name, UniqueFd());
  if (!request.writable_root) return volumes;
  const std::string image = request.image.empty() ? TRY(prepare_host_image(host)) : request.image;
  volumes.emplace_back("layers/root", TRY(open_directory(host.images.get(), image)));
  if (!request.image.empty()) return volumes;
  for (const auto& name : host_program_folders()) {
    volumes.emplace_back("layers/" + name, TRY(open_directory(AT_FDCWD, "/" + name)));
  }
  return volumes;
}

// All of a volume but its `own` layer. `opened` keeps the descriptors that it borrows.
Result<Volume> volume_on(const Host& host, const Stack& stack, const std::string& path,
                         const UniqueFd& image, std::vector<UniqueFd>& opened) {
  const bool is_trusted = !image && has_trusted_overlays(host);
  Volume volume{.image = image.get(),
                .overlay_attributes = is_trusted ? "trusted.overlay." : "user.overlay."};
  for (const std::string& id : stack) {
    opened.push_back(TRY(open_directory(host.snapshots.get(), format("{}/{}", id, path))));
    volume.layers.push_back(opened.back().get());
  }
  return volume;
}

struct Capture {
  int machine = -1;  // Its folder, or its disk.
  int snapshot = -1;
  Stack base;  // Beneath the machine.
  Extent extent = Extent::changes;
  Manifest before;
  Manifest after{boot_id()};
  Durability durability;
};

Result<> write_volumes(const Host& host, const Request& request, Capture& capture) {
  for (const auto& [path, image] : TRY(volumes_of(host, request))) {
    const auto own = TRY(open_at(capture.machine, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    std::vector<UniqueFd> layers;
    Volume volume = TRY(volume_on(host, capture.base, path, image, layers));
    volume.own = own.get();
    const Noted nothing;
    const auto noted = std::ranges::find(capture.before.volumes, path, &Noted::name);
    capture.after.volumes.push_back(
        TRY(write_layer(volume, noted != capture.before.volumes.end() ? *noted : nothing,
                        capture.extent, capture.snapshot, path, capture.durability)));
  }
  return {};
}

Result<> write_while_frozen(const Host& host, const Request& request, Capture& capture) {
  const std::string freezer = TRY(read_record(host, request.id)).freezer;
  const bool freezes = !freezer.empty() && exists(AT_FDCWD, freezer) && !is_frozen(freezer);
  if (freezes) TRY(freeze_briefly(freezer));
  const Defer go_on([&] {
    if (freezes) ignore(thaw(freezer));
  });
  return write_volumes(host, request, capture);
}

Result<> write_snapshot(const Host& host, const Request& request, int machine, const Stack& last) {
  const std::string staged = request.snapshot + being_made;
  for (const char* part : {"", "/layers", "/state"}) {
    TRY(make_directory(host.snapshots.get(), staged + part, 0711));
  }
  const auto snapshot = TRY(open_directory(host.snapshots.get(), staged));
  std::optional<Disk> disk;
  if (has_disk(host, request.id)) disk = TRY(Disk::open(host, request.id));
  Capture capture{disk ? disk->root() : machine, snapshot.get(),
                  TRY(read_stack(host, machine, "base"))};
  if (!last.empty()) capture.before = read_manifest(host, last.front());
  if (capture.before.boot_id != boot_id()) capture.before = {};
  Stack stack = capture.before.volumes.empty() ? capture.base : last;
  if (is_overgrown(host, stack)) {
    capture.extent = Extent::whole;
    stack.clear();
  }
  TRY(write_while_frozen(host, request, capture));

  TRY(write_file(snapshot.get(), "size", std::to_string(disk_use(snapshot.get(), "."))));
  if (disk) {
    TRY(write_file(snapshot.get(), fill_file, wire::encode(TRY(fill_of(disk->root())))));
    capture.durability.add(TRY(open_at(snapshot.get(), fill_file, O_RDONLY)));
  }
  TRY(copy_state(capture.machine, snapshot.get(), capture.durability));
  const auto moves = moves_in(capture.after.volumes.front());
  TRY(write_file(snapshot.get(), format("state/{}", moves_file),
                 {reinterpret_cast<const char*>(moves.data()), std::span(moves).size_bytes()}));
  TRY(write_file(snapshot.get(), "manifest", wire::encode(capture.after), 0600));
  if (!stack.empty()) TRY(hold_snapshot(host, stack.front(), snapshot.get(), "parent"));
  stack.insert(stack.begin(), request.snapshot);
  TRY(write_stack(snapshot.get(), stack));

  for (const char* part : {"layers", "state", "."}) {
    capture.durability.add(TRY(open_directory(snapshot.get(), part)));
  }
  TRY(capture.durability.ensure(snapshot.get()));
  if (const auto mark = format("{}/{}", stack.back(), unsynced_file);
      exists(host.snapshots.get(), mark)) {
    TRY(check(::syncfs(snapshot.get()), "write the snapshot's lowest layer to disk"));
    TRY(remove_tree(host.snapshots.get(), mark));
  }
  const int snapshots = host.snapshots.get();
  if (::renameat(snapshots, staged.c_str(), snapshots, request.snapshot.c_str()) != 0 ||
      ::fsync(TRY(open_at(snapshots, ".", O_RDONLY)).get()) != 0) {
    return fail_errno("publish the snapshot");
  }
  return {};
}

// One for each layer of each folder on the way down.
void allow_many_descriptors() {
  rlimit descriptors{};
  ::getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &descriptors);
}

Result<> restore_state(const Request& request, int snapshot, int machine) {
  const bool is_filled_afresh =
      std::ranges::count(request.supplied, "workspace", &Supplied::name) > 0;
  if (request.supplied.empty() || is_filled_afresh) return {};
  Durability unneeded;
  return copy_state(snapshot, machine, unneeded);
}

Result<> restore_beneath(const Host& host, const Request& request, int snapshot, int machine) {
  TRY(hold_snapshot(host, request.snapshot, machine, "base"));
  // The top of an overlay looks like that of its upper layer.
  for (const char* name : data_volumes) {
    const auto top = TRY(open_at(snapshot, name, O_RDONLY | O_DIRECTORY));
    struct stat status{};
    TRY(check(::fstat(top.get(), &status), "inspect the snapshot"));
    TRY(copy_attributes(top.get(), status, TRY(open_at(machine, name, O_RDONLY)).get()));
  }
  return restore_state(request, snapshot, machine);
}

// Files beneath an overlay would not count against the limit, so each restore would raise it.
Result<> restore_onto_disk(const Host& host, const Request& request, int snapshot,
                           const Stack& stack) {
  const auto noted = read_file(snapshot, fill_file).value_or("");
  Fill room = wire::decode<Fill>(noted).value_or(Fill{});
  room.bytes = std::max(room.bytes, request.limits.disk_bytes);
  TRY(make_disk(host, request.id, room));
  const Disk disk = TRY(Disk::open(host, request.id));
  TRY(prepare_volumes(host.ids, request, disk.root()));

  allow_many_descriptors();
  for (const auto& [path, image] : TRY(volumes_of(host, request))) {
    std::vector<UniqueFd> layers;
    Volume volume = TRY(volume_on(host, stack, path, image, layers));
    volume.own = volume.layers.front();
    volume.layers.erase(volume.layers.begin());
    Durability unneeded;
    TRY(remove_tree(disk.root(), path));
    TRY(write_layer(volume, {}, Extent::whole, disk.root(), path, unneeded));
  }
  TRY(restore_state(request, snapshot, disk.root()));
  return disk.sync();
}

}  // namespace

Result<> take_snapshot(const Host& host, const Request& request) {
  if (exists(host.snapshots.get(), request.snapshot + "/kept")) return {};
  allow_many_descriptors();

  const auto machine = TRY(open_directory(host.machines.get(), request.id));
  const Stack last = read_stack(host, machine.get(), "last").value_or(Stack{});
  TRY(remove_atomically(host.snapshots.get(), request.snapshot));
  if (auto written = write_snapshot(host, request, machine.get(), last); !written) {
    ignore(remove_snapshot(host, request.snapshot));
    ignore(sweep_snapshot(host, last.empty() ? "" : last.front()));
    const auto& [code, message] = written.error();
    return fail(code, "cannot take the snapshot: {}{}", message,
                code == Errc::no_space ? "; free some space on the disk that has BERTH_HOME" : "");
  }
  TRY(hold_snapshot(host, request.snapshot, machine.get(), "last"));
  if (last.empty()) return {};
  TRY(remove_tree(host.snapshots.get(), last.front() + "/manifest"));
  return sweep_snapshot(host, last.front());
}

Result<> turn_into_snapshot(const Host& host, const Request& request) {
  TRY(stop_machine(host, request.id));
  const auto machine = TRY(open_directory(host.machines.get(), request.id));
  // An overlay's upper layer is small, and cannot be used as a lower one as it is.
  if (exists(machine.get(), "base")) return take_snapshot(host, request);

  const int snapshots = host.snapshots.get();
  const std::string staged = request.snapshot + being_made;
  TRY(remove_atomically(snapshots, request.snapshot));
  TRY(make_directory(snapshots, staged, 0711));
  const auto snapshot = TRY(open_directory(snapshots, staged));
  for (const char* part : {"workspace", "work", "state", "layers"}) {
    if (::renameat(machine.get(), part, snapshot.get(), part) != 0 && errno != ENOENT)
      return fail_errno("move the machine's {}", part);
  }
  TRY(write_file(snapshot.get(), "size", std::to_string(disk_use(snapshot.get(), "."))));
  TRY(write_file(snapshot.get(), unsynced_file, ""));
  TRY(write_stack(snapshot.get(), {request.snapshot}));
  TRY(check(::renameat(snapshots, staged.c_str(), snapshots, request.snapshot.c_str()),
            "publish the snapshot"));
  return {};
}

Result<> restore_snapshot(const Host& host, const Request& request) {
  const Stack stack = TRY(read_stack(host, host.snapshots.get(), request.snapshot + "/kept"));
  if (stack.empty()) return fail(Errc::not_found, "the snapshot {} is gone", request.snapshot);
  const auto snapshot = TRY(open_directory(host.snapshots.get(), request.snapshot));
  Request staged = request;
  staged.id += being_made;
  TRY(remove_tree(host.machines.get(), staged.id));
  const auto machine = TRY(prepare_machine_folder(host, staged));
  TRY(request.limits.disk_bytes > 0 ? restore_onto_disk(host, staged, snapshot.get(), stack)
                                    : restore_beneath(host, staged, snapshot.get(), machine.get()));
  const int machines = host.machines.get();
  TRY(check(::renameat(machines, staged.id.c_str(), machines, request.id.c_str()),
            "make the machine's folder"));
  return {};
}

}  // namespace berth::launcher
