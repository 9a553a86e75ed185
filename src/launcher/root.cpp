#include "launcher/root.hpp"

#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/files.hpp"
#include "launcher/fittings.hpp"
#include "launcher/host_image.hpp"
#include "launcher/mounts.hpp"
#include "launcher/overlays.hpp"

namespace berth::launcher {
namespace {

constexpr std::uint64_t read_only = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID;

// What tells of the host or its kernel's memory, or can change them.
constexpr std::array masked_in_proc{"acpi",        "asound", "bus",           "cmdline",
                                    "driver",      "fs",     "interrupts",    "irq",
                                    "kallsyms",    "kcore",  "keys",          "latency_stats",
                                    "sched_debug", "scsi",   "sysrq-trigger", "timer_list"};

// What to mount over each of those that this kernel has.
const std::vector<std::pair<std::string, std::string>>& proc_masks() {
  static const auto masks = [] {
    std::vector<std::pair<std::string, std::string>> found;
    for (const std::string name : masked_in_proc) {
      if (!exists(AT_FDCWD, "/proc/" + name)) continue;
      const bool is_folder = open_at(AT_FDCWD, "/proc/" + name, O_PATH | O_DIRECTORY).has_value();
      found.emplace_back(is_folder ? "empty" : "dev/null", "root/proc/" + name);
    }
    return found;
  }();
  return masks;
}

std::string cgroup_mount_point(const CgroupLayout& cgroups, const CgroupLayout::Parent& parent) {
  return cgroups.unified ? "sys/fs/cgroup" : "sys/fs/cgroup/" + name_of(parent.controllers.front());
}

bool sets_limits(const CgroupLayout::Parent& parent) {
  return parent.controllers.front() != Controller::freezer;
}

// Root makes a node that any id can open. Anyone else lends the host's, which goes by their groups.
Result<> stage_kvm() {
  struct stat kvm{};
  if (::stat("/dev/kvm", &kvm) != 0) return {};
  TRY(furnish_dev("dev+kvm"));
  if (::mknod(staged_kvm, S_IFCHR, kvm.st_rdev) == 0) {
    TRY(check(::chmod(staged_kvm, 0666), "open up the stage's /dev/kvm"));
    return {};
  }
  TRY(write_file(AT_FDCWD, staged_kvm, ""));
  return bind_mount("/dev/kvm", staged_kvm);
}

// Of /sys a sandbox gets the CPUs' description and its own limits, which runtimes size themselves
// by.
Result<> stage_sys(const CgroupLayout& cgroups) {
  const std::string cpus = "sys/devices/system/cpu";
  TRY(make_directories(AT_FDCWD, cpus));
  if (exists(AT_FDCWD, "/" + cpus)) TRY(bind_mount("/" + cpus, cpus));
  for (const auto& parent : cgroups.parents) {
    if (sets_limits(parent)) TRY(make_directories(AT_FDCWD, cgroup_mount_point(cgroups, parent)));
  }
  // On v1 the JVM ignores every limit unless these two are mounted as well. It need not see into
  // them.
  for (const std::string name : {"sys/fs/cgroup/cpuset", "sys/fs/cgroup/cpuacct"}) {
    if (cgroups.unified || cgroups.parents.empty() || !exists(AT_FDCWD, "/" + name)) continue;
    TRY(make_directory(AT_FDCWD, name));
    TRY(bind_mount("/" + name, name));
    TRY(bind_mount("empty", name));
  }
  return {};
}

// `lower` under the snapshots' layers and a private one, each named `name`.
Result<> mount_overlay(const Stack& stack, const std::string& lower, const std::string& name,
                       const std::string& target) {
  const std::string upper = "machine/layers/" + name;
  TRY(make_directory(AT_FDCWD, upper));
  TRY(make_directory(AT_FDCWD, upper + ".work"));
  return mount_new("overlay", target, MS_NODEV,
                   format("userxattr,lowerdir={0}{1},upperdir={2},workdir={2}.work",
                          layers_of(stack, "layers/" + name), lower, upper));
}

Result<> mount_image(const Request& request, const Stack& stack, std::span<const UniqueFd> mounts) {
  TRY(attach(mounts[0].get(), request.writable_root ? "image" : "root"));
  if (request.writable_root) TRY(mount_overlay(stack, "image", "root", "root"));
  if (!request.image.empty()) return {};

  for (const auto& name : host_program_folders()) {
    if (request.writable_root) {
      mounts = mounts.subspan(1);
      TRY(attach(mounts[0].get(), "host/" + name));
      TRY(mount_overlay(stack, "host/" + name, name, "root/" + name));
    } else {
      TRY(bind_mount("host/" + name, "root/" + name));
    }
  }
  return {};
}

Result<> mount_bases(std::span<const UniqueFd> bases) {
  if (bases.empty()) return {};
  TRY(mount_new("tmpfs", "root/files", MS_NOSUID | MS_NODEV, "mode=0755,size=4k"));
  for (std::size_t index = 0; index < bases.size(); ++index) {
    const std::string path = format("root/files/{}", index);
    TRY(make_directory(AT_FDCWD, path));
    TRY(attach(bases[index].get(), path));
  }
  return {};
}

Result<> mount_proc(const Limits& limits) {
  TRY(mount_new("proc", "root/proc", MS_NOSUID | MS_NODEV | MS_NOEXEC));
  // Not through the host's /proc, where a lookup would pass the entries of every other sandbox.
  free_low_ports("root/proc");
  cap_shared_memory("root/proc", limits);
  for (const auto& [cover, path] : proc_masks()) TRY(bind_mount(cover, path));
  TRY(bind_mount("root/proc/sys", "root/proc/sys"));
  return restrict_mounts("root/proc/sys", read_only);
}

Result<> mount_sys(const CgroupLayout& cgroups, const std::string& id) {
  TRY(bind_mount("sys", "root/sys"));
  for (const auto& parent : cgroups.parents) {
    if (!sets_limits(parent)) continue;
    TRY(bind_mount(machine_cgroup(parent, id) + (cgroups.unified ? "/workload" : ""),
                   "root/" + cgroup_mount_point(cgroups, parent)));
  }
  return restrict_mounts("root/sys", read_only);
}

// With both arguments ".", the old root ends up on top of the new one, and is taken off it.
Result<> pivot() {
  TRY(check(::chdir("root"), "enter the new root"));
  TRY(check(::syscall(SYS_pivot_root, ".", "."), "change the root"));
  TRY(check(::umount2(".", MNT_DETACH), "unmount the host's root"));
  TRY(check(::chdir("/"), "enter the new root"));
  return {};
}

}  // namespace

Result<> enter_stage(int folder, const CgroupLayout& cgroups, const std::string& guest_program) {
  TRY(check(::fchdir(folder), "enter the launcher's folder"));
  TRY(mount_new("tmpfs", "stage", MS_NOSUID, "mode=0755,size=64m"));
  TRY(check(::chdir("stage"), "enter the stage"));
  for (const char* name : {"empty", "image", "machine", "root", "snapshots"})
    TRY(make_directory(AT_FDCWD, name));
  TRY(write_file(AT_FDCWD, staged_guest, TRY(read_file(AT_FDCWD, guest_program, 60 * mib)), 0755));
  TRY(furnish_dev("dev"));
  TRY(stage_kvm());
  TRY(stage_sys(cgroups));
  for (const auto& name : host_program_folders()) {
    TRY(make_directories(AT_FDCWD, "host/" + name));
    TRY(bind_mount("/" + name, "host/" + name));
  }
  proc_masks();

  // Private, because a mount that the host added later beneath /usr would arrive writable.
  TRY(check(::mount(nullptr, ".", nullptr, MS_REC | MS_PRIVATE, nullptr), "isolate the stage"));
  return restrict_mounts(".", read_only);
}

Result<UniqueFd> enter_root(const Host& host, const Request& request, const Stack& stack,
                            std::span<const UniqueFd> mounts) {
  const std::span bases = mounts.last(request.bases.size());
  mounts = mounts.first(mounts.size() - bases.size());
  TRY(attach(mounts[0].get(), "machine"));
  if (!stack.empty()) TRY(attach(mounts[1].get(), "snapshots"));
  TRY(mount_image(request, stack, mounts.subspan(stack.empty() ? 1 : 2)));
  for (std::size_t index = 0; const std::string name : data_volumes) {
    TRY(stack.empty() ? bind_mount("machine/" + name, "root/" + name)
                      : attach(mounts.last(data_volumes.size())[index++].get(), "root/" + name));
  }
  TRY(bind_mount("machine/tmp", "root/tmp"));
  auto state = TRY(mount_supplied(request.supplied));
  TRY(mount_bases(bases));
  TRY(bind_mount(request.has_kvm ? "dev+kvm" : "dev", "root/dev"));
  TRY(mount_within_dev(request.limits, host.ids.has_range()));
  TRY(mount_proc(request.limits));
  TRY(mount_sys(host.cgroups, request.id));
  TRY(pivot());
  return state;
}

}  // namespace berth::launcher
