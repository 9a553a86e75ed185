#include "guest/supervisors.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/unix_socket.hpp"
#include "guest/command.hpp"
#include "guest/workload.hpp"
#include "wire/codec.hpp"

namespace berth::guest {
namespace {

// What surely fits in a socket's buffer. A larger command reaches its supervisor through a fork.
constexpr std::size_t max_order_size = 32 * kib;

}  // namespace

void Supervisors::prepare() {
  Helper helper;
  auto ends = connect_with_pipes(helper, false);
  if (ends && fork(helper, *ends, nullptr)) keep(helper.pid, std::move(helper.control));
}

Result<Helper> Supervisors::start(const wire::StartCommand& command) {
  Helper helper;
  HelperEnds ends = TRY(command.terminal ? connect_with_terminal(helper, *command.terminal)
                                         : connect_with_pipes(helper, command.open_input));
  if (!hand_over(helper, ends, command)) TRY(fork(helper, ends, &command));
  helper.on_free = [this, pid = helper.pid](UniqueFd control) { keep(pid, std::move(control)); };
  return helper;
}

Result<> Supervisors::fork(Helper& helper, HelperEnds& ends, const wire::StartCommand* command) {
  const pid_t guest_pid = ::getpid();
  helper.pid = fork_helper(options_, ::fork);
  if (helper.pid < 0) return cannot_fork();
  if (helper.pid == 0) supervise(keep_helper_fds(ends, options_), command, guest_pid);
  return {};
}

bool Supervisors::hand_over(Helper& helper, const HelperEnds& ends,
                            const wire::StartCommand& command) {
  if (!free_control_) return false;
  const std::string order = wire::encode(command);
  if (order.size() > max_order_size) return false;
  UniqueFd control = std::exchange(free_control_, {});
  const pid_t pid = std::exchange(free_pid_, 0);
  const std::array streams{ends.stdio[0].get(), ends.stdio[1].get(), ends.stdio[2].get()};
  if (!send_packet(control.get(), order, streams)) return false;
  helper.pid = pid;
  helper.control = std::move(control);
  return true;
}

// One that is not kept finds its socket closed, and exits.
void Supervisors::keep(pid_t pid, UniqueFd control) {
  if (free_control_) return;
  free_pid_ = pid;
  free_control_ = std::move(control);
}

void Supervisors::on_child_changed(pid_t pid, int wait_status) {
  if (pid != free_pid_) return;
  if (WIFSTOPPED(wait_status)) {
    ::kill(pid, SIGCONT);
    return;
  }
  free_pid_ = 0;
  free_control_.reset();
}

}  // namespace berth::guest
