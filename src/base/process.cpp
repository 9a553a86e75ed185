#include "base/process.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/defer.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace berth {

const std::string& boot_id() {
  static const std::string id(
      trim(read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id").value_or("")));
  return id;
}

std::optional<ProcessStatus> process_status(pid_t pid) {
  const auto line = read_file(AT_FDCWD, format("/proc/{}/stat", pid));
  if (!line) return std::nullopt;
  // The name, in parentheses, may hold anything. proc(5) numbers the next field 3.
  const auto fields = split(trim(std::string_view(*line).substr(line->rfind(')') + 1)), ' ');
  const auto field = [&](std::size_t number) { return fields[number - 3]; };
  const auto count = [&](std::size_t number) {
    return parse_number<std::uint64_t>(field(number)).value_or(0);
  };
  if (fields.size() < 22) return std::nullopt;
  return ProcessStatus{.pid = pid,
                       .parent = parse_number<pid_t>(field(4)).value_or(0),
                       .session = parse_number<pid_t>(field(6)).value_or(0),
                       .state = field(3)[0],
                       .start_ticks = count(22),
                       .cpu_ticks = count(14) + count(15) + count(16) + count(17),
                       .resident_pages = count(24)};
}

Result<ProcessIdentity> identify(pid_t pid) {
  const auto status = process_status(pid);
  if (!status) return fail(Errc::internal, "process {} ended as soon as it started", pid);
  return ProcessIdentity{pid, status->start_ticks, boot_id()};
}

bool is_running(const ProcessIdentity& identity) {
  const auto status = process_status(identity.pid);
  return status && status->state != 'Z' && status->start_ticks == identity.start_ticks &&
         identity.boot_id == boot_id();
}

Result<PidFd> PidFd::open(pid_t pid) {
  return PidFd(TRY(own(::syscall(SYS_pidfd_open, pid, 0), "hold process {}", pid)));
}

std::optional<PidFd> PidFd::reattach(const ProcessIdentity& identity) {
  if (identity.boot_id != boot_id()) return std::nullopt;
  auto process = open(identity.pid);
  const auto status = process_status(identity.pid);  // After opening, so that both are one process.
  if (!process || !status || status->start_ticks != identity.start_ticks) return std::nullopt;
  return std::move(*process);
}

Result<> PidFd::signal(int number) const {
  if (::syscall(SYS_pidfd_send_signal, fd_.get(), number, nullptr, 0) == 0 || errno == ESRCH) {
    return {};
  }
  return fail_errno("signal a process");
}

bool PidFd::wait(Milliseconds patience) const {
  pollfd entry{.fd = fd_.get(), .events = POLLIN};
  return TEMP_FAILURE_RETRY(::poll(&entry, 1, static_cast<int>(patience.count()))) == 1;
}

std::vector<char*> c_strings(std::span<const std::string> strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const auto& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Result<pid_t> spawn(std::span<const std::string> argv, std::span<const std::string> environment,
                    std::span<const int> fds) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawnattr_init(&attributes);
  const Defer release([&] {
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
  });

  // Copies above the final numbers, so that placing one cannot overwrite another.
  const int count = static_cast<int>(fds.size());
  std::vector<UniqueFd> copies;
  for (int number = 0; number < count; ++number) {
    copies.push_back(TRY(own(::fcntl(fds[number], F_DUPFD_CLOEXEC, count), "copy a descriptor")));
    ::posix_spawn_file_actions_adddup2(&actions, copies.back().get(), number);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, count);

  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int error_number = ::posix_spawn(&pid, argv[0].c_str(), &actions, &attributes,
                                         c_strings(argv).data(), c_strings(environment).data());
  if (error_number != 0) return fail_system(error_number, "start " + quote(argv[0]));
  return pid;
}

Result<int> wait_for_child(pid_t pid) {
  int status = 0;
  TRY(check(TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0)), "wait for process {}", pid));
  return status;
}

}  // namespace berth
