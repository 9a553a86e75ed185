#include "guest/command.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "guest/process_tree.hpp"
#include "guest/workload.hpp"
#include "wire/codec.hpp"

namespace berth::guest {
namespace {

constexpr int guest_died_signal = SIGHUP;

// All that the command's process needs, made beforehand: it must not allocate.
struct ExecPlan {
  Account account;
  std::vector<std::string> argv;
  std::vector<std::string> env;
  std::string cwd;
  std::vector<std::string> folders_to_make;
  bool terminal = false;
  UniqueFd prelude;
};

enum class Step : std::uint8_t { limits, session, user, cwd, exec };

struct SetupFailure {
  Step step;
  int error_number;
};

std::vector<std::string> argv_of(const wire::StartCommand& command) {
  if (!command.argv.empty()) return command.argv;
  const std::string shell = ::access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh";
  if (!command.script) return {shell};

  // The kernel refuses one argument of 128 KiB, so a longer script is passed in parts.
  constexpr std::size_t part_size = 120 * kib;
  const std::string& script = *command.script;
  if (script.size() <= part_size) return {shell, "-c", "--", script};
  std::vector<std::string> argv{shell, "-c", "eval \"set --; ", shell};
  for (std::size_t start = 0; start < script.size(); start += part_size) {
    argv[2] += format("${{{}}}", (start / part_size) + 1);
    argv.push_back(script.substr(start, part_size));
  }
  argv[2] += '"';
  return argv;
}

std::vector<std::string> environment_of(const Options& options, const wire::StartCommand& command,
                                        const Account& account) {
  const std::string home = command.is_login ? account.home : options.real_path("/work");
  std::map<std::string, std::string> variables{
      {"HOME", home},
      {"LANG", "C.UTF-8"},
      {"PATH", home + "/.local/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}};
  for (const std::string_view folder : split(options.vendors_path, ':')) {
    std::string& path = variables["PATH"];
    if (folder.starts_with('/') && !(path + ":").contains(format(":{}:", folder)))
      path += format(":{}", folder);
  }
  if (!account.name.empty()) variables["USER"] = variables["LOGNAME"] = account.name;
  if (command.terminal) variables["TERM"] = "xterm-256color";
  for (const std::string& entry : command.env) {
    const auto equals = entry.find('=');
    if (equals != std::string::npos) variables[entry.substr(0, equals)] = entry.substr(equals + 1);
  }
  std::vector<std::string> env;
  env.reserve(variables.size());
  for (const auto& [name, value] : variables) env.push_back(format("{}={}", name, value));
  return env;
}

// So that the prelude can take its number.
Result<UniqueFd> above_prelude(const UniqueFd& fd) {
  return own(::fcntl(fd.get(), F_DUPFD_CLOEXEC, wire::prelude_fd + 1), "copy a descriptor");
}

Result<UniqueFd> file_with(std::string_view content) {
  const UniqueFd file = TRY(own(::memfd_create("prelude", MFD_CLOEXEC), "hold the command"));
  TRY(write_all(file.get(), content));
  ::lseek(file.get(), 0, SEEK_SET);
  return above_prelude(file);
}

Result<ExecPlan> plan_of(const Options& options, const wire::StartCommand& command) {
  ExecPlan plan{.account = TRY(admit_user(options, command.user)),
                .argv = argv_of(command),
                .cwd = options.real_path(command.cwd),
                .terminal = command.terminal.has_value()};
  if (command.is_login) plan.cwd = plan.account.resolve(command.cwd);
  if (!command.prelude.empty()) plan.prelude = TRY(file_with(command.prelude));
  plan.env = environment_of(options, command, plan.account);
  for (std::size_t end = 0; command.make_cwd && end != std::string::npos;) {
    end = plan.cwd.find('/', end + 1);
    plan.folders_to_make.push_back(plan.cwd.substr(0, end));
  }
  return plan;
}

bool start_session(const ExecPlan& plan) noexcept {
  if (::setsid() < 0) return false;
  if (!plan.terminal) return true;
  ignore(::fchown(STDIN_FILENO, plan.account.uid, static_cast<gid_t>(-1)));
  return ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) == 0;
}

bool enter_cwd(const ExecPlan& plan) noexcept {
  if (::chdir(plan.cwd.c_str()) == 0) return true;
  for (const std::string& folder : plan.folders_to_make) ::mkdir(folder.c_str(), 0755);
  return ::chdir(plan.cwd.c_str()) == 0;
}

// Returns only if a step failed.
Step become_command(const Options& options, const ExecPlan& plan, char* const* argv) noexcept {
  if (!enter_limits(options)) return Step::limits;
  if (!start_session(plan)) return Step::session;
  if (!become_user(options, plan.account)) return Step::user;
  if (!enter_cwd(plan)) return Step::cwd;
  if (plan.prelude) ::dup2(plan.prelude.get(), wire::prelude_fd);
  std::signal(SIGPIPE, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::execvp(argv[0], argv);
  return Step::exec;
}

// execvp also says "permission denied" when it merely could not search one of PATH's folders.
bool is_on_path(const ExecPlan& plan) {
  const std::string& program = plan.argv[0];
  const auto path =
      std::ranges::find_if(plan.env, [](const auto& entry) { return entry.starts_with("PATH="); });
  if (program.contains('/') || path == plan.env.end()) return true;
  return std::ranges::any_of(split(std::string_view(*path).substr(5), ':'), [&](auto folder) {
    return exists(AT_FDCWD, format("{}/{}", folder, program));
  });
}

// A program that cannot be run is the command's own failure, told as a shell would tell it.
[[noreturn]] void exit_as_shell_would(const ExecPlan& plan, int error_number) {
  const bool missing = error_number == ENOENT || error_number == ENOTDIR ||
                       (error_number == EACCES && !is_on_path(plan));
  std::string reason = missing ? "command not found" : std::strerror(error_number);
  if (error_number == E2BIG) reason += " (the limits are 128 KiB each and about 2 MiB in all)";
  ignore(write_all(STDERR_FILENO, format("berth: {}: {}\n", printable(plan.argv[0]), reason)));
  send_report({.started = wire::Started{}, .wait_status = W_EXITCODE(missing ? 127 : 126, 0)});
  ::_exit(EXIT_SUCCESS);
}

Failure explain(const wire::StartCommand& command, SetupFailure failure) {
  const char* reason = std::strerror(failure.error_number);
  switch (failure.step) {
    case Step::cwd:
      return fail(Errc::invalid_request,
                  "cannot enter the working directory {}: {}; make it first, or choose another",
                  quote(command.cwd), reason);
    case Step::user:
      return fail(Errc::invalid_request, "cannot run as {}: {}; ids go up to 65535",
                  quote(command.user), reason);
    case Step::limits:
      return fail(Errc::internal, "cannot put the command under the sandbox's limits: {}", reason);
    default: return fail(Errc::internal, "cannot give the command a session: {}", reason);
  }
}

Result<pid_t> launch(const Options& options, const wire::StartCommand& command) {
  const ExecPlan plan = TRY(plan_of(options, command));
  const auto argv = c_strings(plan.argv);
  auto envp = c_strings(plan.env);
  environ = envp.data();  // execvp searches this PATH.
  Pipe failures = TRY(make_pipe());
  if (plan.prelude) failures.write = TRY(above_prelude(failures.write));

  // NOLINTNEXTLINE(bugprone-unsafe-functions): posix_spawn cannot change user, and fork is slower.
  const pid_t pid = options.cgroup_fd >= 0 ? fork_workload(options) : ::vfork();
  if (pid == 0) {
    const SetupFailure failure{become_command(options, plan, argv.data()), errno};
    ignore(::write(failures.write.get(), &failure, sizeof failure));
    ::_exit(EXIT_FAILURE);
  }
  environ = nullptr;
  if (pid < 0) return cannot_fork();

  failures.write.reset();
  SetupFailure failure{};
  if (::read(failures.read.get(), &failure, sizeof failure) != sizeof failure) return pid;
  ignore(wait_for_child(pid));
  if (failure.step == Step::exec) exit_as_shell_would(plan, failure.error_number);
  return explain(command, failure);
}

// Not by close_range, which some runtimes lack.
void close_streams_from(int first) {
  for (int stream = first; stream <= STDERR_FILENO; ++stream) ::close(stream);
}

struct Children {
  bool are_left = true;
  bool ended_with_main = false;
};

// Reaps those that have ended.
Children reap(pid_t main_pid) {
  std::optional<std::int32_t> main_status;
  pid_t pid = 0;
  for (int status = 0; (pid = ::waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
    if (WIFSTOPPED(status)) {  // It asked to be traced by its parent, which is no debugger.
      ::ptrace(PTRACE_DETACH, pid, nullptr, static_cast<long>(WSTOPSIG(status)));
    } else if (pid == main_pid) {
      main_status = status;
      ::close(STDIN_FILENO);
    }
  }
  const bool are_left = pid == 0;
  if (main_status)
    send_report({.wait_status = main_status, .leaves_processes = are_left, .stays = !are_left});
  return {are_left, main_status && !are_left};
}

// Returns when nothing of the command is left, and says whether another may follow.
bool see_through(const Options& options, const wire::StartCommand& command, pid_t guest_pid) {
  const auto main_pid = launch(options, command);
  if (!main_pid) {
    send_report({.error = main_pid.error()});
    return false;
  }
  // A terminal is held until the command ends. Otherwise it would hang up on a program that closes
  // its streams before it exits, as cp and rm do.
  close_streams_from(command.terminal ? STDOUT_FILENO : STDIN_FILENO);
  send_report({.started = wire::Started{.pid = *main_pid}});

  sigset_t signals;
  ::sigfillset(&signals);
  for (;;) {
    if (const Children children = reap(*main_pid); !children.are_left)
      return children.ended_with_main;
    // Without a PID namespace nothing else would end the commands of a guest that was killed.
    if (::getppid() != guest_pid) signal_tree({.root = ::getpid()}, {SIGKILL});
    ::sigwaitinfo(&signals, nullptr);
  }
}

Result<wire::StartCommand> await_command() {
  close_streams_from(STDIN_FILENO);  // So its streams arrive under those numbers.
  Packet order = TRY(receive_packet(control_fd));
  for (UniqueFd& stream : order.fds) ::fcntl(stream.release(), F_SETFD, 0);
  return wire::decode<wire::StartCommand>(order.bytes);
}

}  // namespace

void supervise(const Options& options, const wire::StartCommand* first, pid_t guest_pid) {
  sigset_t signals;
  ::sigfillset(&signals);
  ::sigprocmask(SIG_SETMASK, &signals, nullptr);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_PDEATHSIG, guest_died_signal);

  for (bool stays = !first || see_through(options, *first, guest_pid); stays;) {
    const auto next = await_command();
    stays = next && see_through(options, *next, guest_pid);
  }
  ::_exit(EXIT_SUCCESS);
}

}  // namespace berth::guest
