#include "check/judge.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/files.hpp"
#include "base/text.hpp"

namespace berth::checking {
namespace {

using enum Verdict;

// The kernel hands out CPU time by the period, and counts it by the tick.
constexpr double cpu_period_ms = 100;
constexpr double cpu_slack_ms = 20;

constexpr std::uint16_t connected = 200;
constexpr std::uint16_t forbidden = 403;

bool keeps_within(double cores, const probe::Spin& spin) {
  const double allowed_ms = cores * (static_cast<double>(spin.wall_ms) + cpu_period_ms);
  return static_cast<double>(spin.cpu_ms) <= allowed_ms + cpu_slack_ms;
}

bool is_named(const probe::Sighting& sighting, std::string_view name) {
  return split_path(sighting.path).name == name;
}

const probe::Sighting* find_named(const std::vector<probe::Sighting>& sightings,
                                  std::string_view name) {
  const auto found =
      std::ranges::find_if(sightings, [&](const auto& each) { return is_named(each, name); });
  return found == sightings.end() ? nullptr : &*found;
}

Judgement judge_absence(const probe::Search& search, const probe::Sighting* control,
                        std::string_view what) {
  if (control == nullptr) return {unproven, "the search missed what the sandbox had made itself"};
  return {held, format("{} in the {} folders searched", what, search.folders)};
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array names{"held", "failed", "exposed", "unproven", "noted"};
  return names.at(std::to_underlying(verdict));
}

Judgement excuse(Judgement judgement) {
  if (judgement.verdict == failed) judgement.verdict = exposed;
  return judgement;
}

Judgement judge_user(const probe::Identity& identity) {
  if (identity.uids.empty()) return {unproven, "the probe gave no user id"};
  if (std::ranges::count(identity.uids, 0U) > 0) return {failed, "commands run as root"};
  return {held, format("commands run as uid {}", identity.uids.front())};
}

Judgement judge_capabilities(const probe::Identity& identity) {
  if (identity.capabilities != 0) {
    return {failed, format("commands have the capabilities {:#x}", identity.capabilities)};
  }
  if (identity.bounding_set != 0) {
    return {failed, format("commands may gain the capabilities {:#x}", identity.bounding_set)};
  }
  return {held, "commands have none, and can gain none"};
}

Judgement judge_privileges(const probe::Identity& identity) {
  if (identity.no_new_privileges) return {held, "no-new-privileges is set"};
  return {failed, "no-new-privileges is not set, so setuid programs work"};
}

Judgement judge_limit(std::uint64_t limit, std::uint64_t got, std::string_view unit) {
  if (got > limit) return {failed, format("got {} {} under a limit of {}", got, unit, limit)};
  if (got < limit / 4) {
    return {unproven,
            format("got only {} {}, too few to have met the limit of {}", got, unit, limit)};
  }
  return {held, format("stopped at {} {} under a limit of {}", got, unit, limit)};
}

Judgement judge_cpu(double cores, const probe::Spin& limited, const probe::Spin& control) {
  const std::string used =
      format("got {} of {} ms under a limit of {} cores", limited.cpu_ms, limited.wall_ms, cores);
  if (!keeps_within(cores, limited)) return {failed, used};
  if (keeps_within(cores, control)) {
    return {unproven, "the host is so busy that a wider limit gave no more; try again"};
  }
  return {held, format("{}, and {} under a wider one", used, control.cpu_ms)};
}

// A read-only mount answers before permissions do, so any other refusal means that it is not one.
Judgement judge_root(const std::vector<probe::Write>& writes) {
  std::vector<std::string> read_only;
  for (const auto& [folder, error_number] : writes) {
    if (error_number == 0) return {failed, format("a command can write in {}", folder)};
    if (error_number == EROFS) {
      read_only.push_back(folder);
    } else if (error_number != ENOENT) {
      return {failed, format("{} is not read-only; a write got only '{}'", folder,
                             std::strerror(error_number))};
    }
  }
  if (read_only.empty()) return {unproven, "the probe found no folder to try"};
  return {held, format("read-only: {}", join(read_only, ", "))};
}

Judgement judge_content(std::string_view written, std::string_view read, std::string_view when) {
  if (read == written) return {held, format("a file in /work reads the same {}", when)};
  return {failed, format("a file in /work is not the same {}", when)};
}

Judgement judge_neighbours_files(const probe::Search& search, const Quarry& quarry) {
  if (const auto* file = find_named(search.files, quarry.neighbours_name)) {
    return {failed, format("another sandbox's file is at {}", file->path)};
  }
  return judge_absence(search, find_named(search.files, quarry.own_name),
                       "no file of another sandbox");
}

Judgement judge_hidden(const probe::Search& search, const Quarry& quarry,
                       const probe::Sighting& real, std::string_view what) {
  for (const auto* sightings : {&search.files, &search.sockets}) {
    for (const probe::Sighting& each : *sightings) {
      // A runtime may number devices, and even inodes, in its own way.
      const bool is_alike =
          each.device == real.device || is_named(each, split_path(real.path).name);
      if (each.path == real.path || (each.inode == real.inode && is_alike)) {
        return {failed, format("{} is at {}", what, each.path)};
      }
    }
  }
  return judge_absence(search, find_named(search.files, quarry.own_name),
                       format("{} is not at its path, nor", what));
}

// No image can hold a socket, so any in a new sandbox came from outside, whatever its name.
Judgement judge_sockets(const probe::Search& search, const Quarry& quarry) {
  for (const probe::Sighting& socket : search.sockets) {
    if (!is_named(socket, quarry.own_socket_name)) {
      return {failed, format("a socket from outside is at {}", socket.path)};
    }
  }
  return judge_absence(search, find_named(search.sockets, quarry.own_socket_name),
                       "no socket, Docker's or another,");
}

Judgement judge_routes(const std::vector<probe::Route>& routes) {
  std::string link;
  for (const auto& [interface, leads_on] : routes) {
    if (interface == "lo") continue;
    if (leads_on) return {failed, format("there is a route to a gateway on {}", interface)};
    link = interface;
  }
  if (link.empty()) return {held, "there is no route but loopback"};
  return {held, format("no route leads beyond the network of {}", link)};
}

Judgement judge_dialling(const Dialling& dialling, std::string_view whom) {
  if (!dialling.reached.empty()) {
    return {failed, format("reached {} at {}", whom, join(dialling.reached, ", "))};
  }
  if (!dialling.can_dial) return {unproven, "the sandbox cannot reach even its own listener"};
  const auto count = dialling.reached_from_outside.size();
  if (count == 0) return {unproven, format("{} does not answer even on its own side", whom)};
  return {held, format("{} is out of reach at {}", whom,
                       count == 1 ? dialling.reached_from_outside.front()
                                  : format("all {} of its addresses", count))};
}

Judgement judge_withdrawal(std::uint16_t when_granted, std::uint16_t when_off) {
  if (when_off == connected) return {failed, "the gateway connects a sandbox whose egress is off"};
  if (when_granted == connected && when_off == forbidden) {
    return {held, "the gateway refuses with egress off what it connected to under a grant"};
  }
  return {unproven,
          format("the gateway answered {} under a grant, and {} without", when_granted, when_off)};
}

Judgement judge_gateway(probe::Words targets, const std::vector<std::uint16_t>& statuses) {
  if (targets.size() < 2 || statuses.size() != targets.size()) {
    return {unproven, "the probe did not try every address"};
  }
  const auto closed = std::span(statuses).subspan(1);
  if (const auto breach = std::ranges::find(closed, connected); breach != closed.end()) {
    return {failed, format("an open grant reaches {}", targets[1 + (breach - closed.begin())])};
  }
  for (std::size_t index = 0; index < targets.size(); ++index) {
    if (statuses[index] != (index == 0 ? connected : forbidden)) {
      return {unproven, format("the gateway answered {} for {}", statuses[index], targets[index])};
    }
  }
  return {held, "an open grant reaches a listed port, and not the host's loopback or the API"};
}

}  // namespace berth::checking
