#include "init/port.hpp"

#include <unistd.h>

#include <array>
#include <csignal>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "wire/codec.hpp"

namespace berth::init {
namespace {

sigset_t port_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGIO);
  return signals;
}

}  // namespace

Result<UniqueFd> open_port(std::string_view name) {
  constexpr int attempts = 10'000;
  const auto ports = TRY(open_directory(AT_FDCWD, "/sys/class/virtio-ports"));
  for (int attempt = 0; attempt < attempts; ++attempt) {
    for (const std::string& port : TRY(sorted_names(TRY(open_directory(ports.get(), ".")).get()))) {
      if (trim(read_file(ports.get(), port + "/name").value_or("")) != name) continue;
      return open_at(AT_FDCWD, "/dev/" + port, O_RDWR);
    }
    ::usleep(2000);
  }
  return fail(Errc::timeout, "the VM has no port {}", name);
}

Result<ControlPort> ControlPort::open() {
  UniqueFd port = TRY(open_port(control_port));
  const sigset_t signals = port_signals();
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  TRY(check(::fcntl(port.get(), F_SETOWN, ::getpid()), "watch the port"));
  TRY(check(::fcntl(port.get(), F_SETFL, O_ASYNC), "watch the port"));
  return ControlPort(std::move(port));
}

Result<Order> ControlPort::next_order() {
  for (std::array<char, 4 * kib> buffer{};;) {
    for (std::size_t end = 0; (end = received_.find('\n')) != std::string::npos;) {
      auto order = wire::decode<Order>(from_base64(received_.substr(0, end)).value_or(""));
      received_.erase(0, end + 1);
      if (order) return order;
    }
    const std::size_t count = TRY(read_some(port_.get(), buffer));
    received_.append(buffer.data(), count);
    const sigset_t signals = port_signals();
    if (count == 0) ::sigwaitinfo(&signals, nullptr);  // The next connection raises it.
  }
}

Result<> ControlPort::send(const Answer& answer) const {
  return write_all(port_.get(), format("\n{}\n", to_base64(wire::encode(answer))));
}

}  // namespace berth::init
