#include "provider/docker/container.hpp"

#include <algorithm>
#include <cmath>

#include "base/accounts.hpp"
#include "provider/docker/shortcut.hpp"

namespace berth::provider::docker {
namespace {

using json::Array;
using json::Object;

constexpr std::string_view hostname = "sandbox";
constexpr std::string_view guest_resolver = "127.0.0.53";

// The runtime enters the working directory before it gives up root. So the guest starts in the
// state folder, though its user, who is also the workload's, has no path to it.
std::string_view state_path(const Facts& facts) {
  return facts.has_plain_runtime ? hidden_state_path : open_state_path;
}

// An empty volume takes its owner from the image's folder that it is mounted on, unless NoCopy.
Array mounts_of(const MachineSpec& machine, const Facts& facts) {
  Array mounts;
  const auto add = [&](std::string_view folder, std::string_view path, bool is_read_only,
                       bool takes_owner) {
    const Object options{{"NoCopy", !takes_owner}, {"Labels", Object{{machine_label, machine.id}}}};
    mounts.push_back(Object{{"Type", "volume"},
                            {"Source", volume_name(machine.id, folder)},
                            {"Target", path},
                            {"ReadOnly", is_read_only},
                            {"VolumeOptions", options}});
  };
  for (const auto& [name, is_read_only] : folders_of(machine)) {
    add(name, "/" + name, is_read_only, true);
  }
  add("state", state_path(facts), false, true);
  for (const SuppliedFolder& supplied : machine.supplied) {
    add(supplied.name, format("{}/{}", state_path(facts), supplied.name), false, false);
  }
  return mounts;
}

Array guest_command(const MachineSpec& machine, const Choices& choices, const Facts& facts) {
  const char* oom_file = facts.has_cgroup2 ? "/sys/fs/cgroup/memory.events"
                                           : "/sys/fs/cgroup/memory/memory.oom_control";
  Array command{guest_path,       "--id", machine.id,   "--line", "stdio",
                "--state-folder", ".",    "--oom-file", oom_file};
  // Not where the workload could reach it.
  if (choices.takes_shortcut && facts.has_plain_runtime)
    command.insert(command.end(), {"--shortcut", shortcut_name});
  return command;
}

void add_limits(Object& host, const Settings& settings, const Facts& facts) {
  // Files in memory cannot be reclaimed, so together they must leave room for the guest.
  const std::uint64_t memory = settings.memory_mib.value_or(*default_settings.memory_mib) * mib;
  host["ShmSize"] = memory / 4;
  host["Tmpfs"] = Object{{"/tmp", format("rw,exec,nosuid,nodev,mode=1777,size={},nr_inodes={}",
                                         memory / 2, memory / (16 * kib))}};
  if (settings.memory_mib) host["Memory"] = host["MemorySwap"] = memory;
  if (settings.memory_reserved_mib) host["MemoryReservation"] = *settings.memory_reserved_mib * mib;
  if (settings.max_processes) host["PidsLimit"] = *settings.max_processes;
  if (settings.cpu_cores) {
    // The engine refuses a limit that its host could never reach.
    const double cores = std::min(*settings.cpu_cores, static_cast<double>(facts.cpus));
    host["NanoCpus"] = std::llround(cores * 1e9);
  }
  host["Ulimits"] = Array{Object{{"Name", "core"}, {"Soft", 0}, {"Hard", 0}}};
}

// Spells out whatever the engine's own configuration could otherwise change.
Object host_config(const MachineSpec& machine, const Choices& choices, const Facts& facts) {
  Object host{{"CapDrop", Array{"ALL"}},
              {"SecurityOpt", Array{"no-new-privileges"}},
              {"ReadonlyRootfs", true},
              {"Init", false},
              {"IpcMode", "private"},
              {"CgroupnsMode", "private"},
              {"Runtime", choices.runtime},
              {"LogConfig", Object{{"Type", "none"}}},
              {"Mounts", mounts_of(machine, facts)},
              {"NetworkMode", choices.network.empty() ? "none" : choices.network},
              {"ExtraHosts", Array{json::Value(format("{}:127.0.0.1", hostname))}},
              {"Dns", Array{guest_resolver}},
              {"DnsSearch", Array{"."}},
              {"Sysctls", Object{{"net.ipv4.ip_unprivileged_port_start", "0"}}}};
  add_limits(host, machine.settings, facts);
  return host;
}

}  // namespace

std::string container_name(std::string_view id) {
  return format("berth-{}", id);
}

std::string volume_name(std::string_view id, std::string_view folder) {
  return format("berth-{}-{}", id, folder);
}

std::string state_volume(std::string_view id) {
  return volume_name(id, "state");
}

std::vector<std::string> volumes_of(const MachineSpec& machine) {
  std::vector names{state_volume(machine.id)};
  for (const auto& [folder, is_read_only] : folders_of(machine)) {
    names.push_back(volume_name(machine.id, folder));
  }
  return names;
}

Object container_for(const MachineSpec& machine, const std::string& image, const Choices& choices,
                     const Facts& facts) {
  return {{"Image", image},
          {"Entrypoint", guest_command(machine, choices, facts)},
          {"WorkingDir", state_path(facts)},
          {"User", format("{0}:{0}", sandbox_uid)},
          {"Hostname", hostname},
          {"OpenStdin", true},
          {"StopSignal", "SIGKILL"},
          {"Healthcheck", Object{{"Test", Array{"NONE"}}}},
          {"Labels", Object{{machine_label, machine.id},
                            {network_label, choices.network},
                            {started_label, std::to_string(unix_time_ms())}}},
          {"HostConfig", host_config(machine, choices, facts)}};
}

}  // namespace berth::provider::docker
