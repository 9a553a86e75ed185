#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "launcher/protocol.hpp"

// A machine's limits apply to its workload and not to its guest, which therefore survives them.
//
//   cgroup v1:  PARENT/berth-ID in each hierarchy; the guest stays in the launcher's cgroups
//   cgroup v2:  PARENT/berth-ID/guest and PARENT/berth-ID/workload
namespace berth::launcher {

enum class Controller : std::uint8_t { memory, cpu, pids, freezer };  // v2 needs no freezer.

std::string name_of(Controller controller);

// Where this launcher may make cgroups.
struct CgroupLayout {
  struct Parent {
    std::string path;
    std::vector<Controller> controllers;
  };

  bool unified = false;
  std::vector<Parent> parents;  // One at most, if unified.

  [[nodiscard]] bool has(Controller controller) const;
};

struct CgroupSurvey {
  CgroupLayout layout;
  Finding finding;
};

// Finds the layout, and keeps only the controllers that a trial could use. Call it before entering
// a user namespace. `configured` is the operator's choice of parent, or empty.
CgroupSurvey survey_cgroups(const std::string& configured, pid_t broker);

// The folder that cgroupfs shows for a controller's cgroup ("" for v2), given the text of
// /proc/self/cgroup and /proc/self/mountinfo.
struct OwnCgroup {
  std::string mount_point;
  std::string path;
};
std::optional<OwnCgroup> find_own_cgroup(std::string_view controller, std::string_view cgroups,
                                         std::string_view mountinfo);

std::string machine_cgroup(const CgroupLayout::Parent& parent, const std::string& id);

// The path of a control file of the machine's workload; empty if there is none.
std::string freezer_of(const CgroupLayout& layout, const std::string& id);
std::string memory_counter_of(const CgroupLayout& layout, const std::string& id);

// `guest_id` is allowed to put processes into them.
Result<> make_cgroups(const CgroupLayout& layout, const std::string& id, const Limits& limits,
                      uid_t guest_id);

// Succeeds if they are gone already. May wait a moment for dying processes to leave.
Result<> remove_cgroups(std::span<const std::string> paths);

}  // namespace berth::launcher
