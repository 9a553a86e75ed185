#include "launcher/disk.hpp"

#include <sys/ioctl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/files.hpp"
#include "launcher/ballast.hpp"
#include "launcher/loop_device.hpp"
#include "launcher/mounts.hpp"

namespace berth::launcher {
namespace {

using Verdict = Finding::Verdict;

constexpr const char* disk_step = "disk limits";
constexpr const char* repair_mark = "repaired";

// From <linux/fs.h>, which cannot be included beside <sys/mount.h>.
struct TrimRange {
  std::uint64_t start = 0;
  std::uint64_t length = UINT64_MAX;
  std::uint64_t shortest = 0;
};
constexpr unsigned long trim_request = _IOWR('X', 121, TrimRange);

Finding no_disks(const std::string& cause, std::string fix) {
  return {disk_step, Verdict::warning, format("diskMib cannot be enforced: {}", cause),
          std::move(fix)};
}

Result<UniqueFd> open_image(const Host& host, const std::string& id) {
  return open_at(host.machines.get(), id + "/disk", O_RDONLY);
}

// Mounting a device that is mounted already gives the same file system.
Result<UniqueFd> mount_device(const std::string& device) {
  const auto setup = TRY(own(::fsopen("ext4", FSOPEN_CLOEXEC), "use ext4"));
  const auto set = [&](const char* key, const char* value = nullptr) {
    const unsigned kind = value != nullptr ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG;
    return check(::fsconfig(setup.get(), kind, key, value, 0), "set ext4's option {}", key);
  };
  TRY(set("source", device.c_str()));
  TRY(set("discard"));  // Freed blocks become holes in the image.
  TRY(set("noinit_itable"));
  ignore(set("no_prefetch_block_bitmaps"));  // Since Linux 5.13.
  // A write that the host refuses must not go unnoticed.
  TRY(set("data_err", "abort"));
  TRY(set("errors", "remount-ro"));
  TRY(check(::fsconfig(setup.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0),
            "mount the sandbox's disk"));
  return own(::fsmount(setup.get(), FSMOUNT_CLOEXEC, MOUNT_ATTR_NODEV), "mount the sandbox's disk");
}

// Without these marks the guest checks its files against the last commit, as after a loss of power.
Result<> cast_doubt(const Disk& disk) {
  for (const char* name : supplied_names) {
    TRY(remove_tree(disk.root(), format("state/{}.boot", name)));
  }
  return disk.sync();
}

Result<> tidy(const Disk& disk, int image) {
  if (TRY(has_errors(image))) return {};  // Its free blocks may not be so.
  TRY(remove_tree(disk.root(), "tmp"));
  // ext4 drops the discards that are pending when it is unmounted, or short of space.
  TRY(disk.sync());
  TrimRange all;
  TRY(check(::ioctl(disk.root(), trim_request, &all), "trim the sandbox's disk"));
  return {};
}

Result<> remove_all_files(const Disk& disk) {
  for (const std::string& name : TRY(sorted_names(disk.root())))
    TRY(remove_tree(disk.root(), name));
  return {};
}

Result<> fill_a_disk(const Host& host) {
  constexpr std::uint64_t limit = mib;
  const Disk disk = TRY(Disk::open(TRY(make_image(host.machines.get(), {.bytes = limit})).get()));
  TRY(set_limit(disk.root(), limit));
  const auto file = TRY(open_at(disk.root(), "trial", O_WRONLY | O_CREAT, 0600));
  TRY(check(::fallocate(file.get(), 0, 0, limit / 2), "write within the limit"));
  if (::fallocate(file.get(), 0, 0, 2 * limit) != 0 && errno == ENOSPC) return {};
  return fail(Errc::internal, "a write past the limit was not refused");
}

}  // namespace

std::optional<Finding> obstacle_to_disks() {
  if (!exists(AT_FDCWD, loop_control)) {
    return no_disks("this host has no loop devices",
                    "run `sudo modprobe loop`; in a container, mount the host's /dev");
  }
  if (::access(loop_control, R_OK | W_OK) != 0) {
    return no_disks("only root may set up loop devices",
                    "start berthd as root, with `run_as` in berth.yaml");
  }
  if (const auto program = missing_disk_program()) {
    return no_disks(*program + " is not installed", "install the package e2fsprogs");
  }
  return std::nullopt;
}

Facts try_disk(const Host& host) {
  if (auto obstacle = obstacle_to_disks()) return {.findings{std::move(*obstacle)}};
  if (const auto tried = fill_a_disk(host); !tried) {
    return {.findings{no_disks(tried.error().message,
                               "start berthd as the host's root, on a kernel with ext4 and loop "
                               "devices, and with BERTH_HOME on a local disk that has room")}};
  }
  return {.findings{{disk_step, Verdict::ok, "a sandbox can have a file system of its own size"}},
          .limits_disk = true};
}

bool has_disk(const Host& host, const std::string& id) {
  return exists(host.machines.get(), id + "/disk");
}

Result<> make_disk(const Host& host, const std::string& id, Fill room) {
  const auto folder = TRY(open_at(host.machines.get(), id, O_RDONLY | O_DIRECTORY));
  const auto image = TRY(make_image(folder.get(), room));
  TRY(check(
      ::linkat(AT_FDCWD, path_of(image.get()).c_str(), folder.get(), "disk", AT_SYMLINK_FOLLOW),
      "keep the sandbox's disk"));
  return {};
}

Result<> stop_with_disk(const Host& host, const std::string& id, const EndMachine& end_machine) {
  const auto image = TRY(open_image(host, id));
  {
    const auto disk = Disk::open(image.get());
    TRY(end_machine());
    if (disk) ignore(tidy(*disk, image.get()));  // The next launch empties /tmp too.
  }
  TRY(open_unattached(image.get()));
  return {};
}

Result<> destroy_with_disk(const Host& host, const std::string& id, const EndMachine& end_machine) {
  const auto image = TRY(open_image(host, id));
  {
    const auto disk = Disk::open(image.get());
    TRY(end_machine());
    if (disk) ignore(remove_all_files(*disk));
  }
  ignore(open_unattached(image.get()));  // Whoever still holds it takes the device along.
  return {};
}

Result<Disk> Disk::open(const Host& host, const std::string& id) {
  return open(TRY(open_image(host, id)).get());
}

Result<Disk> Disk::open(int image) {
  const LoopDevice device = TRY(loop_device_of(image));
  const auto mount = TRY(mount_device(device.path));
  return Disk(device.path, TRY(open_at(mount.get(), ".", O_RDONLY | O_DIRECTORY)));
}

Result<Disk> Disk::open_repaired(const Host& host, const std::string& id) {
  const int machines = host.machines.get();
  const std::string mark = format("{}/{}", id, repair_mark);
  const auto image = TRY(open_image(host, id));
  if (TRY(has_errors(image.get()))) {
    TRY(write_file(machines, mark, ""));
    TRY(repair_image(TRY(open_unattached(image.get())).get()));
  }
  Disk disk = TRY(open(image.get()));
  if (!exists(machines, mark)) return disk;
  TRY(cast_doubt(disk));
  TRY(remove_tree(machines, mark));
  return disk;
}

Result<> Disk::sync() const {
  TRY(check(::syncfs(root()), "write the sandbox's disk"));
  return {};
}

Result<UniqueFd> Disk::mount_again(std::uint64_t attributes, int user_namespace) const {
  auto mount = TRY(mount_device(device_));
  TRY(adjust_detached(mount.get(), "the sandbox's disk", attributes, user_namespace));
  return mount;
}

}  // namespace berth::launcher
