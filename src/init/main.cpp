#include <sys/stat.h>
#include <unistd.h>

#include <span>

#include "init/machine.hpp"
#include "init/modules.hpp"
#include "init/port.hpp"

namespace berth::init {
namespace {

Result<> serve() {
  ::umask(022);
  Machine machine = TRY(Machine::prepare());
  ControlPort port = TRY(ControlPort::open());
  for (;;) {
    const Order order = TRY(port.next_order());
    const Result<> done = machine.obey(order);
    TRY(port.send({order.id, done ? std::nullopt : std::optional(done.error())}));
  }
}

// The kernel also runs this program when it lacks a module, as `/sbin/modprobe -q -- NAME`.
Result<> run(std::span<char* const> arguments) {
  const std::string_view name = arguments.front();
  if (name == "/init" && ::getpid() == 1) return serve();
  if (name == "/sbin/modprobe") return load_module(arguments.back());
  return fail(Errc::invalid_request, "berthd starts this program inside each VM");
}

}  // namespace
}  // namespace berth::init

int main(int argc, char** argv) {
  const auto result = berth::init::run(std::span(argv, argc));
  if (result) return 0;
  berth::ignore(berth::write_all(STDERR_FILENO, "berth-init: " + result.error().message + "\n"));
  return 1;
}
