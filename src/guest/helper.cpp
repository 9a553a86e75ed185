#include "guest/helper.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <cstdlib>

#include "base/files.hpp"
#include "base/unix_socket.hpp"
#include "wire/codec.hpp"

namespace berth::guest {
namespace {

Result<HelperEnds> connect_control(Helper& helper) {
  auto [ours, theirs] = TRY(make_packet_pair());
  TRY(set_nonblocking(ours.get()));
  helper.control = std::move(ours);
  return HelperEnds{.control = std::move(theirs)};
}

// Opening /dev/stdout opens the pipe again, which a user other than its maker needs leave to do.
Result<Pipe> make_shared_pipe() {
  Pipe pipe = TRY(make_pipe());
  ::fchmod(pipe.read.get(), 0666);
  return pipe;
}

Result<UniqueFd> duplicate(const UniqueFd& fd) {
  return own(::fcntl(fd.get(), F_DUPFD_CLOEXEC, 0), "copy a descriptor");
}

Result<UniqueFd> open_master() {
  auto master = open_at(AT_FDCWD, "/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK);
  if (master || master.error().code != Errc::no_space) return master;
  return fail(
      Errc::busy,
      "the sandbox has as many terminals as it may, at most 256; end some with `berth kill`");
}

Result<UniqueFd> open_peer(int master) {
  constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  const int peer = ::ioctl(master, TIOCGPTPEER, flags);
  if (peer >= 0 || errno != ENOTTY) return own(peer, "open a terminal");
  unsigned number = 0;  // gVisor opens it only by name.
  TRY(check(::ioctl(master, TIOCGPTN, &number), "find a terminal's number"));
  return open_at(AT_FDCWD, "/dev/pts/" + std::to_string(number), flags | O_NOFOLLOW);
}

}  // namespace

Result<HelperEnds> connect_with_pipes(Helper& helper, bool open_input) {
  HelperEnds ends = TRY(connect_control(helper));
  if (open_input) {
    Pipe input = TRY(make_shared_pipe());
    TRY(set_nonblocking(input.write.get()));
    helper.input = std::move(input.write);
    ends.stdio[0] = std::move(input.read);
  } else {
    ends.stdio[0] = TRY(open_at(AT_FDCWD, "/dev/null", O_RDONLY));
  }
  for (std::size_t index = 0; index < helper.outputs.size(); ++index) {
    Pipe output = TRY(make_shared_pipe());
    TRY(set_nonblocking(output.read.get()));
    helper.outputs[index] = std::move(output.read);
    ends.stdio[index + 1] = std::move(output.write);
  }
  return ends;
}

Result<HelperEnds> connect_with_terminal(Helper& helper, wire::TerminalSize size) {
  HelperEnds ends = TRY(connect_control(helper));
  auto master = TRY(open_master());
  TRY(check(::unlockpt(master.get()), "unlock a terminal"));
  TRY(resize_terminal(master.get(), size));
  ends.stdio[0] = TRY(open_peer(master.get()));
  ends.stdio[1] = TRY(duplicate(ends.stdio[0]));
  ends.stdio[2] = TRY(duplicate(ends.stdio[0]));

  termios modes{};
  ::tcgetattr(ends.stdio[0].get(), &modes);
  modes.c_iflag |= IUTF8;  // So that backspace erases a whole character.
  ::tcsetattr(ends.stdio[0].get(), TCSANOW, &modes);

  helper.input = TRY(duplicate(master));
  helper.outputs[0] = std::move(master);
  helper.terminal = true;
  return ends;
}

Result<> resize_terminal(int terminal, wire::TerminalSize size) {
  const winsize window{.ws_row = size.rows, .ws_col = size.cols};
  TRY(check(::ioctl(terminal, TIOCSWINSZ, &window), "resize the terminal"));
  return {};
}

Options keep_helper_fds(HelperEnds& ends, Options options) {
  std::vector fds{ends.stdio[0].release(), ends.stdio[1].release(), ends.stdio[2].release(),
                  ends.control.release()};
  const auto keep = [&](int& fd) {
    if (fd >= 0) fds.push_back(std::exchange(fd, static_cast<int>(fds.size())));
  };
  for (int& fd : options.join_fds) keep(fd);
  keep(options.cgroup_fd);
  keep(options.state_fd);
  if (!keep_only(fds)) ::_exit(EXIT_FAILURE);
  for (int fd = control_fd; std::cmp_less(fd, fds.size()); ++fd) ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  return options;
}

void send_report(const Report& report) {
  ignore(send_packet(control_fd, wire::encode(report)));
}

void report_start(wire::Started started) {
  started.pid = ::getpid();
  send_report({.started = std::move(started)});
}

Failure cannot_fork() {
  if (errno != EAGAIN) return fail_errno("start a process in the sandbox");
  return fail(Errc::busy,
              "the sandbox has as many processes as it may; end some with `berth kill`, or create "
              "a sandbox with a higher maxProcesses");
}

}  // namespace berth::guest
