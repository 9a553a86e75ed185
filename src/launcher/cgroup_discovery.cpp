#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "launcher/cgroups.hpp"

namespace berth::launcher {
namespace {

using Parent = CgroupLayout::Parent;

constexpr std::array limiting_controllers{Controller::memory, Controller::cpu, Controller::pids};
constexpr std::string_view broker_leaf = "berthd";

bool lists(std::string_view list, char separator, std::string_view item) {
  return std::ranges::count(split(trim(list), separator), item) > 0;
}

std::string read_or_empty(const std::string& path) {
  return read_file(AT_FDCWD, path, 64 * mib).value_or("");
}

std::optional<std::string_view> own_path(std::string_view controller, std::string_view cgroups) {
  for (const auto line : split(cgroups, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() >= 3 && lists(fields[1], ',', controller)) {
      return line.substr(fields[0].size() + fields[1].size() + 2);
    }
  }
  return std::nullopt;
}

Result<> try_out(bool unified, const Parent& parent) {
  const std::string id = "trial" + random_hex(6);
  const Limits limits{.memory_bytes = 64 * mib, .cpu_millicores = 100, .processes = 8};
  auto made = make_cgroups({unified, {parent}}, id, limits, ::geteuid());
  ignore(remove_cgroups(std::array{machine_cgroup(parent, id)}));
  return made;
}

// A v2 cgroup that holds processes cannot have limited children. If this one holds only the broker
// and the launcher, it was made for them, and they step down into a leaf.
void vacate(const std::string& path, pid_t broker) {
  const std::string members = read_or_empty(path + "/cgroup.procs");
  const auto pids = split(trim(members), '\n');
  const auto is_ours = [&](std::string_view pid) {
    return parse_number<pid_t>(pid) == broker || parse_number<pid_t>(pid) == ::getpid();
  };
  const std::string leaf = format("{}/{}", path, broker_leaf);
  if (!std::ranges::all_of(pids, is_ours) || !make_directory(AT_FDCWD, leaf)) return;
  for (const auto pid : pids) ignore(write_setting(AT_FDCWD, leaf + "/cgroup.procs", pid));
}

Result<Parent> prepare_v2_parent(const std::string& path) {
  TRY(check(::access((path + "/cgroup.procs").c_str(), W_OK), "use the cgroup {}", path));
  // With processes in it, enabling cpu or pids would turn someone else's cgroup into a threaded
  // one.
  if (exists(AT_FDCWD, path + "/cgroup.type") && !read_or_empty(path + "/cgroup.procs").empty()) {
    return fail(Errc::conflict, "the cgroup {} holds other processes", path);
  }
  Parent parent{path};
  for (const Controller controller : limiting_controllers) {
    if (write_setting(AT_FDCWD, path + "/cgroup.subtree_control", "+" + name_of(controller))) {
      parent.controllers.push_back(controller);
    }
  }
  if (parent.controllers.empty()) {
    return fail(Errc::unsupported, "the cgroup {} has no controller to give", path);
  }
  TRY(try_out(true, parent));
  return parent;
}

// berthd's own cgroup if it can be used. Otherwise the top for root, and for a user the nearest one
// above that was delegated to them.
Result<Parent> choose_v2_parent(const OwnCgroup& own, pid_t broker) {
  auto [above, name] = split_path(own.path);
  if (name == broker_leaf) {
    if (auto vacated_before = prepare_v2_parent(above)) return vacated_before;
  }
  vacate(own.path, broker);
  auto parent = prepare_v2_parent(own.path);
  if (::geteuid() == 0) above = own.mount_point;
  for (; !parent && is_within(above, own.mount_point); above = split_path(above).parent) {
    if (auto delegated = prepare_v2_parent(above)) return delegated;
  }
  return parent;
}

// Returns why the last one that could not be used was left out.
std::string add_v1_parents(CgroupLayout& layout, const std::string& configured,
                           std::string_view cgroups, std::string_view mountinfo) {
  std::string obstacle;
  for (const Controller controller :
       {Controller::memory, Controller::cpu, Controller::pids, Controller::freezer}) {
    const auto own = find_own_cgroup(name_of(controller), cgroups, mountinfo);
    if (!own) continue;
    const Parent parent{configured.empty() ? own->path : own->mount_point + configured,
                        {controller}};
    const auto same = std::ranges::find(layout.parents, parent.path, &Parent::path);
    if (const auto tried = try_out(false, parent); !tried) {
      if (controller != Controller::freezer) obstacle = tried.error().message;
    } else if (same != layout.parents.end()) {
      same->controllers.push_back(controller);
    } else {
      layout.parents.push_back(parent);
    }
  }
  return obstacle;
}

Finding describe(const CgroupLayout& layout, const std::string& obstacle) {
  std::vector<std::string> missing;
  for (const Controller controller : limiting_controllers) {
    if (!layout.has(controller)) missing.push_back(name_of(controller));
  }
  if (missing.empty()) {
    return {"cgroups", Finding::Verdict::ok,
            format("cgroup {} limits memory, CPU and processes", layout.unified ? "v2" : "v1")};
  }
  return {"cgroups", Finding::Verdict::warning,
          format("berthd has no delegated cgroup for {}, so those limits are not enforced ({})",
                 join(missing, ", "), obstacle.empty() ? "the controller is not there" : obstacle),
          ::geteuid() == 0
              ? "mount the cgroup controllers writable; a container needs --privileged"
              : "run berthd as root, or in a cgroup of your own: `berth daemon stop; systemd-run "
                "--user --scope -p Delegate=yes berth daemon start`"};
}

}  // namespace

std::optional<OwnCgroup> find_own_cgroup(std::string_view controller, std::string_view cgroups,
                                         std::string_view mountinfo) {
  const auto path = own_path(controller, cgroups);
  if (!path) return std::nullopt;
  for (const auto line : split(mountinfo, '\n')) {
    // ID PARENT DEVICE ROOT MOUNT_POINT OPTIONS [TAGS] - TYPE SOURCE SUPER_OPTIONS
    const auto fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const auto root = fields[3];
    const auto type = fields[fields.size() - 3];
    const bool matches = controller.empty()
                             ? type == "cgroup2"
                             : type == "cgroup" && lists(fields.back(), ',', controller);
    if (!matches || !is_within(*path, root)) continue;
    const auto below = root == "/" ? *path : path->substr(root.size());
    return OwnCgroup{std::string(fields[4]), format("{}{}", fields[4], below == "/" ? "" : below)};
  }
  return std::nullopt;
}

CgroupSurvey survey_cgroups(const std::string& configured, pid_t broker) {
  const std::string cgroups = read_or_empty("/proc/self/cgroup");
  const std::string mountinfo = read_or_empty("/proc/self/mountinfo");
  CgroupLayout layout;
  std::string obstacle;
  const auto unified = find_own_cgroup("", cgroups, mountinfo);
  if (!unified || own_path("memory", cgroups) || own_path("pids", cgroups)) {
    obstacle = add_v1_parents(layout, configured, cgroups, mountinfo);
  } else if (auto parent = configured.empty()
                               ? choose_v2_parent(*unified, broker)
                               : prepare_v2_parent(unified->mount_point + configured)) {
    layout = {true, {std::move(*parent)}};
  } else {
    obstacle = parent.error().message;
  }
  return {layout, describe(layout, obstacle)};
}

}  // namespace berth::launcher
