#include "launcher/cgroups.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"

namespace berth::launcher {
namespace {

constexpr std::uint64_t cpu_period_us = 100'000;

std::uint64_t cpu_quota_us(const Limits& limits) {
  return limits.cpu_millicores * cpu_period_us / 1000;
}

Result<> set_v1_limit(int cgroup, Controller controller, const Limits& limits) {
  if (controller == Controller::memory && limits.reserved_memory_bytes > 0) {
    TRY(write_setting(cgroup, "memory.soft_limit_in_bytes",
                      std::to_string(limits.reserved_memory_bytes)));
  }
  if (controller == Controller::memory && limits.memory_bytes > 0) {
    const std::string bytes = std::to_string(limits.memory_bytes);
    TRY(write_setting(cgroup, "memory.limit_in_bytes", bytes));
    TRY(write_setting(cgroup, "memory.oom_control", "0"));  // Kill, whatever the parent does.
    if (write_setting(cgroup, "memory.memsw.limit_in_bytes", bytes)) return {};
    return write_setting(cgroup, "memory.swappiness", "0");  // The kernel does not count swap.
  }
  if (controller == Controller::cpu && limits.cpu_millicores > 0) {
    auto set = write_setting(cgroup, "cpu.cfs_quota_us", std::to_string(cpu_quota_us(limits)));
    // v1 refuses a quota above the parent's, which then is the tighter limit.
    if (set || set.error().code != Errc::invalid_request) return set;
  }
  if (controller == Controller::pids && limits.processes > 0) {
    return write_setting(cgroup, "pids.max", std::to_string(limits.processes));
  }
  return {};
}

Result<> set_v2_limit(int cgroup, Controller controller, const Limits& limits) {
  if (controller == Controller::memory && limits.reserved_memory_bytes > 0) {
    // A cgroup has only as much protection as its parent.
    for (const char* file : {"../memory.low", "memory.low"})
      TRY(write_setting(cgroup, file, std::to_string(limits.reserved_memory_bytes)));
  }
  if (controller == Controller::memory && limits.memory_bytes > 0) {
    TRY(write_setting(cgroup, "memory.max", std::to_string(limits.memory_bytes)));
    // Absent in a kernel without swap.
    ignore(write_setting(cgroup, "memory.swap.max", std::to_string(limits.swap_bytes)));
  }
  if (controller == Controller::cpu && limits.cpu_millicores > 0) {
    return write_setting(cgroup, "cpu.max", format("{} {}", cpu_quota_us(limits), cpu_period_us));
  }
  if (controller == Controller::pids && limits.processes > 0) {
    return write_setting(cgroup, "pids.max", std::to_string(limits.processes));
  }
  return {};
}

Result<UniqueFd> make_cgroup(int dir, const std::string& path) {
  TRY(make_directory(dir, path));
  return open_at(dir, path, O_PATH | O_DIRECTORY);
}

Result<> hand_over(int cgroup, const char* file, uid_t owner) {
  TRY(check(::fchownat(cgroup, file, owner, static_cast<gid_t>(-1), 0), "hand over {}", file));
  return {};
}

Result<> make_v2_children(int machine, std::span<const Controller> controllers,
                          const Limits& limits, uid_t guest_id) {
  std::string enabled;
  for (const Controller controller : controllers) enabled += format("+{} ", name_of(controller));
  if (!write_setting(machine, "cgroup.subtree_control", enabled)) {
    // On a reload systemd turns off, in the parent, controllers that none of its units need.
    TRY(write_setting(machine, "../cgroup.subtree_control", enabled));
    TRY(write_setting(machine, "cgroup.subtree_control", enabled));
  }
  TRY(make_directory(machine, "guest"));
  const auto workload = TRY(make_cgroup(machine, "workload"));
  for (const Controller controller : controllers) {
    TRY(set_v2_limit(workload.get(), controller, limits));
  }
  // Starting a process in another cgroup takes leave to write here and in the common ancestor.
  TRY(hand_over(workload.get(), "cgroup.procs", guest_id));
  return hand_over(machine, "cgroup.procs", guest_id);
}

Result<> remove_cgroup(const std::string& path) {
  constexpr int attempts = 2000;
  for (int attempt = 0; ::rmdir(path.c_str()) != 0 && errno != ENOENT; ++attempt) {
    if (errno != EBUSY || attempt == attempts) return fail_errno("remove the cgroup {}", path);
    ::usleep(1000);
  }
  return {};
}

std::string v1_file(const CgroupLayout& layout, const std::string& id, Controller controller,
                    const char* name) {
  for (const auto& parent : layout.parents) {
    if (std::ranges::count(parent.controllers, controller) > 0) {
      return format("{}/{}", machine_cgroup(parent, id), name);
    }
  }
  return "";
}

}  // namespace

std::string name_of(Controller controller) {
  return std::array{"memory", "cpu", "pids", "freezer"}.at(std::to_underlying(controller));
}

bool CgroupLayout::has(Controller controller) const {
  return std::ranges::any_of(parents, [&](const Parent& parent) {
    return std::ranges::count(parent.controllers, controller) > 0;
  });
}

std::string machine_cgroup(const CgroupLayout::Parent& parent, const std::string& id) {
  return format("{}/berth-{}", parent.path, id);
}

std::string freezer_of(const CgroupLayout& layout, const std::string& id) {
  if (layout.unified) return machine_cgroup(layout.parents[0], id) + "/workload/cgroup.freeze";
  return v1_file(layout, id, Controller::freezer, "freezer.state");
}

std::string memory_counter_of(const CgroupLayout& layout, const std::string& id) {
  if (layout.unified) return machine_cgroup(layout.parents[0], id) + "/workload/memory.current";
  return v1_file(layout, id, Controller::memory, "memory.usage_in_bytes");
}

Result<> make_cgroups(const CgroupLayout& layout, const std::string& id, const Limits& limits,
                      uid_t guest_id) {
  for (const auto& parent : layout.parents) {
    const auto machine = TRY(make_cgroup(AT_FDCWD, machine_cgroup(parent, id)));
    if (layout.unified)
      return make_v2_children(machine.get(), parent.controllers, limits, guest_id);
    for (const Controller controller : parent.controllers) {
      TRY(set_v1_limit(machine.get(), controller, limits));
    }
    TRY(hand_over(machine.get(), "tasks", guest_id));
  }
  return {};
}

Result<> remove_cgroups(std::span<const std::string> paths) {
  for (const std::string& path : paths) {
    for (const char* child : {"/workload", "/guest", ""}) TRY(remove_cgroup(path + child));
  }
  return {};
}

}  // namespace berth::launcher
