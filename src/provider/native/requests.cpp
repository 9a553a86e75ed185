#include "provider/native/requests.hpp"

#include <cmath>

namespace berth::provider {
namespace {

launcher::Limits limits_of(const Settings& settings) {
  // With no pids cgroup the default still goes along, as a backstop against fork bombs.
  const auto processes =
      settings.max_processes ? settings.max_processes : default_settings.max_processes;
  return {.memory_bytes = settings.memory_mib.value_or(0) * mib,
          .cpu_millicores =
              static_cast<std::uint32_t>(std::lround(settings.cpu_cores.value_or(0) * 1000)),
          .processes = static_cast<std::uint32_t>(processes.value_or(0)),
          .disk_bytes = settings.disk_mib.value_or(0) * mib,
          .reserved_memory_bytes = settings.memory_reserved_mib.value_or(0) * mib,
          .swap_bytes = settings.swap_mib.value_or(0) * mib};
}

}  // namespace

launcher::Request request_for(launcher::Action action, const MachineSpec& machine,
                              const std::string& snapshot) {
  launcher::Request request{.action = action,
                            .id = machine.id,
                            .image = machine.image_id,
                            .user = machine.user,
                            .writable_root = machine.writable_root,
                            .limits = limits_of(machine.settings),
                            .snapshot = snapshot,
                            .is_workshop = machine.bases.has_value(),
                            .bases = machine.bases.value_or(std::vector<std::string>{})};
  for (const auto& [name, is_read_only] : machine.supplied) {
    request.supplied.push_back({name, is_read_only});
  }
  return request;
}

}  // namespace berth::provider
