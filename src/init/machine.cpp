#include "init/machine.hpp"

#include <linux/netlink.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/files.hpp"
#include "base/random.hpp"
#include "base/swap.hpp"
#include "init/modules.hpp"
#include "init/port.hpp"
#include "init/renewal.hpp"
#include "launcher/ballast.hpp"
#include "launcher/fittings.hpp"
#include "launcher/freezer.hpp"
#include "launcher/machine_folder.hpp"
#include "launcher/mounts.hpp"

namespace berth::init {
namespace {

using launcher::mount_new;

constexpr const char* disk_driver = "/sys/bus/virtio/drivers/virtio_blk";
constexpr const char* epoch_file = "/machine/epoch";

constexpr std::array<std::pair<const char*, const char*>, 7> settings{{
    {"/sys/fs/cgroup/cgroup.subtree_control", "+cpu +memory +pids"},
    // As in a container, a program meets its limit when it uses memory, not when it asks for it.
    {"/proc/sys/vm/overcommit_memory", "1"},
    // What a VM has not written out is lost if QEMU is killed.
    {"/proc/sys/vm/dirty_expire_centisecs", "200"},
    {"/proc/sys/vm/dirty_writeback_centisecs", "200"},
    // The gateway is on the loopback, and serves containers too.
    {"/proc/sys/net/ipv4/conf/all/route_localnet", "1"},
    {"/proc/sys/fs/protected_hardlinks", "1"},
    {"/proc/sys/fs/protected_symlinks", "1"},
}};

Result<> mount_disk(const char* disk, const std::string& target, unsigned long flags,
                    const char* options = "") {
  TRY(make_directories(AT_FDCWD, target));
  TRY(check(::mount(disk, target.c_str(), "ext4", flags, options), "mount the VM's {}", target));
  return {};
}

Result<> mount_basics() {
  for (const char* name : {"/dev", "/proc", "/root", "/sys", identity_folder})
    TRY(make_directory(AT_FDCWD, name));
  TRY(mount_new("proc", "/proc", 0));
  TRY(mount_new("sysfs", "/sys", 0));
  TRY(mount_new("devtmpfs", "/dev", 0));
  TRY(mount_new("tmpfs", identity_folder, 0, "mode=0755,size=16k"));
  // Since Linux 6.0 this makes it quick to move each command into its cgroup.
  if (mount_new("cgroup2", "/sys/fs/cgroup", 0, "favordynmods")) return {};
  return mount_new("cgroup2", "/sys/fs/cgroup", 0);
}

Result<> load_drivers() {
  for (const std::string& name : TRY(sorted_names(TRY(open_directory(AT_FDCWD, "/boot")).get()))) {
    ignore(load_module_file("/boot/" + name));  // Some are for one kind of processor.
  }
  TRY(mount_disk("/dev/vda", modules_folder(), MS_RDONLY));
  for (const char* name : {"virtio_console", "virtio_balloon", "overlay"})
    ignore(load_module(name));  // Or built in.
  return {};
}

// Only a clean shutdown leaves the file, so after any other end the guest doubts what is on disk.
Result<std::string> take_epoch(int disk) {
  const auto kept = read_file(AT_FDCWD, epoch_file);
  if (!kept) return random_hex(16);
  TRY(remove_tree(AT_FDCWD, epoch_file));
  TRY(check(::fsync(disk), "write the VM's disk"));
  return kept->empty() ? random_hex(16) : *kept;
}

// Without its guest the VM is of no use. QEMU exits rather than restart it.
void on_guest_ended(int /*signal*/) {
  ::sync();
  ::reboot(RB_AUTOBOOT);
}

}  // namespace

Result<Machine> Machine::prepare() {
  TRY(mount_basics());
  TRY(load_drivers());
  TRY(launcher::prepare_network());
  launcher::free_low_ports("/proc");
  for (const auto& [path, value] : settings) TRY(write_setting(AT_FDCWD, path, value));
  const rlimit descriptors{1024, 1024 * kib};
  ::setrlimit(RLIMIT_NOFILE, &descriptors);

  Machine machine;
  machine.outfit_ = {TRY(open_port(guest_port)),
                     UniqueFd(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER)),
                     launcher::SeccompFilter::compile(false)};
  TRY(machine.let_disks_go());
  return machine;
}

Result<> Machine::let_disks_go() {
  for (const char* disk : {"vdb", "vdc", "vdd"}) {
    disks_.push_back(
        split_path(TRY(read_link(AT_FDCWD, format("/sys/block/{}/device", disk)))).name);
    TRY(write_setting(AT_FDCWD, format("{}/unbind", disk_driver), disks_.back()));
  }
  return {};
}

Result<> Machine::start(const launcher::Request& plan) {
  const launcher::Limits& limits = plan.limits;
  for (const std::string& disk : std::span(disks_).first(limits.swap_bytes > 0 ? 3 : 2)) {
    TRY(write_setting(AT_FDCWD, format("{}/bind", disk_driver), disk));
  }
  TRY(mount_disk("/dev/vdb", "/image", MS_RDONLY));
  TRY(mount_disk("/dev/vdc", "/machine", 0,
                 "discard,errors=remount-ro,noinit_itable,no_prefetch_block_bitmaps"));
  if (limits.swap_bytes > 0) TRY(turn_on_swap("/dev/vdd", limits.swap_bytes));

  const auto disk = TRY(open_directory(AT_FDCWD, "/machine"));
  epoch_ = TRY(take_epoch(disk.get()));
  TRY(remove_tree(disk.get(), "tmp"));
  if (limits.disk_bytes > 0) TRY(launcher::set_limit(disk.get(), limits.disk_bytes));
  TRY(launcher::prepare_volumes({launcher::IdScheme::Kind::per_sandbox}, plan, disk.get()));

  guest_ = TRY(start_guest(plan, outfit_, epoch_));
  outfit_ = {};
  std::signal(SIGCHLD, on_guest_ended);
  if (::waitpid(guest_, nullptr, WNOHANG) != 0)
    return fail(Errc::unavailable, "the guest ended at once");
  return {};
}

Result<> Machine::shut_down() {
  std::signal(SIGCHLD, SIG_DFL);
  if (guest_ == 0) return {};
  ::kill(guest_, SIGKILL);
  ::waitpid(std::exchange(guest_, 0), nullptr, 0);
  TRY(check(::syncfs(TRY(open_directory(AT_FDCWD, "/machine")).get()), "write the VM's disk"));
  ignore(write_file(AT_FDCWD, epoch_file, epoch_));
  if (::umount("/machine") != 0) ::sync();
  return {};
}

Result<> Machine::obey(const Order& order) {
  const std::string freezer = format("{}/cgroup.freeze", sandbox_cgroup);
  switch (order.action) {
    case Action::greet: return {};
    case Action::start: TRY(renew(order)); return start(order.plan);
    case Action::freeze:
      TRY(launcher::freeze(freezer));
      ::sync();
      return {};
    case Action::thaw: TRY(renew(order)); return launcher::thaw(freezer);
    case Action::shut_down: return shut_down();
  }
  return fail(Errc::unsupported,
              "this VM was started by an older berth; stop it and start it again");
}

}  // namespace berth::init
