#include "launcher/invocation.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "base/process.hpp"
#include "base/unix_socket.hpp"
#include "launcher/protocol.hpp"
#include "wire/codec.hpp"

namespace berth::launcher {

void give_up(int reply, const Error& error) {
  // If the gate just closed, the launcher reports why.
  if (error.code != Errc::disconnected) ignore(send_packet(reply, wire::encode(Reply{error})));
  ::_exit(EXIT_FAILURE);
}

void Invocation::add(const char* flag, std::string value) {
  argv_.emplace_back(flag);
  argv_.push_back(std::move(value));
}

int Invocation::keep(int fd) {
  fds_.push_back(fd);
  return static_cast<int>(fds_.size()) - 1;
}

void Invocation::exec(int program, int reply) {
  program = keep(program);
  const int new_reply = keep(reply);
  if (!keep_only(fds_)) give_up(reply, fail_errno("arrange descriptors").error());
  reply = new_reply;
  ::fcntl(program, F_SETFD, FD_CLOEXEC);
  ::fcntl(reply, F_SETFD, FD_CLOEXEC);
  std::array<char*, 1> no_environment{};
  ::execveat(program, "", c_strings(argv_).data(), no_environment.data(), AT_EMPTY_PATH);
  give_up(reply, fail_errno("run {}", argv_.front()).error());
}

}  // namespace berth::launcher
