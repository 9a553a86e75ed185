#include "guest/process_tree.hpp"

#include <unistd.h>

#include <csignal>
#include <map>
#include <vector>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace berth::guest {
namespace {

std::vector<ProcessStatus> members_of(ProcessTree tree) {
  std::vector<ProcessStatus> members;
  std::multimap<pid_t, ProcessStatus> others_by_parent;
  const auto proc = open_directory(AT_FDCWD, "/proc");
  if (!proc) return members;
  ignore(for_each_name(proc->get(), [&](std::string_view name) {
    const auto status = parse_number<pid_t>(name).and_then(process_status);
    if (!status) return;
    if ((tree.root != 0 && status->parent == tree.root) ||
        (tree.session != 0 && status->session == tree.session)) {
      members.push_back(*status);
    } else {
      others_by_parent.emplace(status->parent, *status);
    }
  }));
  for (std::size_t index = 0; index < members.size(); ++index) {
    while (auto child = others_by_parent.extract(members[index].pid)) {
      members.push_back(child.mapped());
    }
  }
  return members;
}

// With its children that have ended. Nothing for a process that the guest may not inspect.
std::uint64_t written_by(pid_t process) {
  const std::string counts = read_file(AT_FDCWD, format("/proc/{}/io", process)).value_or("");
  const auto count = [&](std::string_view name) -> std::uint64_t {
    for (const std::string_view line : split(counts, '\n')) {
      if (line.starts_with(name))
        return parse_number<std::uint64_t>(trim(line.substr(name.size()))).value_or(0);
    }
    return 0;
  };
  const std::uint64_t written = count("write_bytes:");
  return written - std::min(written, count("cancelled_write_bytes:"));
}

}  // namespace

bool signal_tree(ProcessTree tree, std::initializer_list<int> signals) {
  const auto members = members_of(tree);
  for (const int number : signals) {
    // The kernel signals a group as a whole, so none of it escapes by forking meanwhile.
    if (number == SIGKILL && tree.session != 0 && !members.empty()) ::kill(-tree.session, number);
    for (const ProcessStatus& member : members) {
      const auto now = process_status(member.pid);
      if (now && now->start_ticks == member.start_ticks) ::kill(member.pid, number);
    }
  }
  return !members.empty();
}

wire::Usage usage_below(pid_t root) {
  std::uint64_t ticks = process_status(root).value_or(ProcessStatus{}).cpu_ticks;
  std::uint64_t pages = 0;
  std::uint64_t written = 0;
  for (const ProcessStatus& member : members_of({.root = root})) {
    ticks += member.cpu_ticks;
    pages += member.resident_pages;
    written += written_by(member.pid);
  }
  return {ticks * 1000 / ::sysconf(_SC_CLK_TCK), pages * ::getpagesize(), written};
}

}  // namespace berth::guest
