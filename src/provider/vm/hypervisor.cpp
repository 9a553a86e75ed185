#include "provider/vm/hypervisor.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "async/alarm.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/unix_socket.hpp"
#include "provider/line_stream.hpp"
#include "provider/native/native_provider.hpp"
#include "provider/vm/tools.hpp"

namespace berth::provider::vm {
namespace {

using async::Lane;
using launcher::Action;

constexpr std::array socket_names{"-monitor", "-control", ""};
constexpr std::uint64_t qemus_own_memory = gib;
constexpr std::uint32_t most_threads = 256;
constexpr Seconds stall_patience{120};
constexpr Seconds guest_patience{30};

launcher::Request launch_of(const std::string& id, std::vector<std::string> program) {
  return {.action = Action::launch,
          .id = format("{}{}", HostProvider::program_prefix, id),
          .program = std::move(program)};
}

// Ours, and QEMU's. Newer versions of it move memory through nothing but a stream.
Result<std::pair<UniqueFd, UniqueFd>> make_conduit() {
  std::array<int, 2> ends{};
  TRY(check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket"));
  for (const int end : ends) widen_send_buffer(end);
  return std::pair{UniqueFd(ends[0]), UniqueFd(ends[1])};
}

Async<Result<>> pour_in(int file, UniqueFd conduit) {
  async::Descriptor socket(std::move(conduit));
  for (std::string buffer(4 * mib, '\0');;) {
    const auto count =
        CO_TRY(co_await async::offload(Lane::blocking, [&] { return read_some(file, buffer); }));
    if (count == 0) co_return Result<>{};
    const async::Alarm alarm(stall_patience, [&] { socket.cancel(); });
    // QEMU need not read the very end, and tells of any trouble itself.
    if (!co_await socket.write(std::string_view(buffer).substr(0, count))) co_return Result<>{};
  }
}

Async<Result<>> pour_out(UniqueFd conduit, int file, std::uint64_t most) {
  async::Descriptor socket(std::move(conduit));
  std::string buffer(4 * mib, '\0');
  for (std::uint64_t size = 0; size <= most;) {
    const async::Alarm alarm(stall_patience, [&] { socket.cancel(); });
    const auto count = co_await socket.read_some(buffer);
    if (!count) co_return Result<>{};
    size += *count;
    CO_TRY(co_await async::offload(Lane::blocking,
                                   [&] { return write_all(file, {buffer.data(), *count}); }));
  }
  co_return fail(Errc::protocol_error, "QEMU sent more memory than the VM has");
}

// A line from QEMU or init says more than the kernel's panic that follows it.
std::string cause_in(std::string_view console) {
  const auto lines = split(trim(console), '\n');
  for (const std::string_view mark : {"berth-init: ", "qemu-system-x86_64: ", "Kernel panic"}) {
    for (const std::string_view line : lines) {
      if (line.contains(mark) && !line.contains("warning: "))
        return printable(trim(line.substr(line.find(mark), kib)));
    }
  }
  return "";
}

}  // namespace

Async<Result<launcher::Reply>> Hypervisor::ask_launcher(Action action, const std::string& id) {
  launcher::Request request = launch_of(id, {});
  request.action = action;
  co_return co_await launcher_.call(request);
}

Async<Result<>> Hypervisor::kill(const std::string& id) {
  CO_TRY(co_await ask_launcher(Action::destroy, id));
  for (const char* name : socket_names) sockets_.remove(id + name);
  co_return Result<>{};
}

Async<Result<UniqueFd>> Hypervisor::launch(const std::string& id, const Hardware& hardware,
                                           Start start, const std::string& folder, int source) {
  Pipe console = CO_TRY(make_pipe());
  std::vector<UniqueFd> held;
  std::vector<int> fds;
  const auto add = [&](UniqueFd fd) { fds.push_back(held.emplace_back(std::move(fd)).get()); };
  add(CO_TRY(open_at(AT_FDCWD, "/dev/null", O_RDONLY)));
  fds.insert(fds.end(), 2, console.write.get());
  for (const char* name : socket_names) add(CO_TRY(sockets_.listen(id + name)));
  for (const char* name : {"/vmlinuz", "/modules"})
    add(CO_TRY(open_at(AT_FDCWD, folder + name, O_RDONLY)));
  fds.push_back(source);
  if (start == Start::restore) {
    add(CO_TRY(open_at(AT_FDCWD, folder + "/image", O_RDONLY)));
    for (const char* name : {"/disk", "/swap"})
      add(CO_TRY(open_at(AT_FDCWD, folder + name, O_RDWR)));
  }

  launcher::Request request = launch_of(id, command_line(id, hardware, start));
  request.has_kvm = hardware.has_kvm;
  request.limits = {.memory_bytes = (hardware.memory_mib * mib) + qemus_own_memory,
                    .processes = most_threads + hardware.cpus};
  auto launched = co_await launcher_.call(request, fds);
  if (!launched && launched.error().code == Errc::conflict) {  // What the last one left.
    CO_TRY(co_await ask_launcher(Action::destroy, id));
    launched = co_await launcher_.call(request, fds);
  }
  CO_TRY(launched);
  co_return std::move(console.read);
}

Async<Error> Hypervisor::give_up(const std::string& id, UniqueFd console, Error error) {
  ignore(co_await kill(id));
  const std::size_t waiting = bytes_waiting(console.get());
  std::string said(waiting, '\0');
  if (waiting > 0) said.resize(read_some(console.get(), said).value_or(0));
  log::warning("vm_failed", {{"id", id}, {"console", printable(said.substr(0, 8 * kib))}});
  if (said.contains("load of migration failed") || said.contains("unsupported machine type"))
    error.code = Errc::damaged;
  if (const std::string cause = cause_in(said); !cause.empty()) error.message = cause;
  co_return error;
}

Async<Result<>> Hypervisor::boot(const std::string& id, const Hardware& hardware,
                                 const std::string& folder, int initramfs, Seconds patience) {
  UniqueFd console = CO_TRY(co_await launch(id, hardware, Start::boot, folder, initramfs));
  const Result<> answered = co_await order(id, {}, patience);
  if (answered) co_return answered;
  const Error error = co_await give_up(id, std::move(console), answered.error());
  co_return fail(Errc::internal, "the VM did not boot: {}", error.message);
}

Async<Result<UniqueFd>> Hypervisor::restore(const std::string& id, const Hardware& hardware,
                                            const std::string& folder, int memory) {
  auto [ours, theirs] = CO_TRY(make_conduit());
  UniqueFd console = CO_TRY(co_await launch(id, hardware, Start::restore, folder, theirs.get()));
  theirs.reset();
  const auto load = [&]() -> Async<Result<>> {
    Monitor monitor(CO_TRY(sockets_.open(id + "-monitor")));
    CO_TRY(co_await pour_in(memory, std::move(ours)));
    CO_TRY(co_await monitor.await_status("query-status", {"inmigrate"}));
    co_return Result<>{};
  };
  const Result<> loaded = co_await load();
  if (loaded) co_return console;
  const Error error = co_await give_up(id, std::move(console), loaded.error());
  co_return fail(error.code == Errc::damaged ? error.code : Errc::unavailable,
                 "the VM's memory cannot be restored: {}", error.message);
}

Async<Result<>> Hypervisor::save(const std::string& id, const Hardware& hardware, int memory) {
  Monitor monitor(CO_TRY(sockets_.open(id + "-monitor")));
  auto [ours, theirs] = CO_TRY(make_conduit());
  CO_TRY(co_await monitor.execute("stop"));
  const json::Object unlimited{{"max-bandwidth", 1024 * gib}};
  CO_TRY(co_await monitor.execute("migrate-set-parameters", unlimited));
  const json::Object name{{"fdname", "memory"}};
  CO_TRY(co_await monitor.execute("getfd", name, theirs.get()));
  theirs.reset();
  const json::Object target{{"uri", "fd:memory"}};
  CO_TRY(co_await monitor.execute("migrate", target));
  CO_TRY(co_await pour_out(std::move(ours), memory, (2 * hardware.memory_mib * mib) + gib));
  const auto status =
      CO_TRY(co_await monitor.await_status("query-migrate", {"setup", "active", "device"}));
  if (status == "completed") co_return Result<>{};
  co_return fail(Errc::internal, "QEMU could not save the VM's memory: its status is {}",
                 quote(status));
}

Async<Result<>> Hypervisor::proceed(const std::string& id) {
  Monitor monitor(CO_TRY(sockets_.open(id + "-monitor")));
  // Whoever was reading has gone, so it soon fails.
  CO_TRY(co_await monitor.await_status("query-migrate", {"setup", "active", "device"}));
  CO_TRY(co_await monitor.execute("cont"));
  co_return Result<>{};
}

Async<Result<>> Hypervisor::order(const std::string& id, init::Order order, Seconds patience) {
  order.machine = id;
  co_return co_await give_order(CO_TRY(sockets_.open(id + "-control")), std::move(order), patience);
}

Async<Result<std::unique_ptr<ByteStream>>> Hypervisor::connect(const std::string& id) {
  auto stream = std::make_unique<LineStream>(CO_TRY(sockets_.open(id)));
  CO_TRY(co_await stream->open(guest_patience));
  co_return stream;
}

Async<Result<>> Hypervisor::run_on_image(const std::string& id,
                                         const std::vector<std::string>& argv,
                                         const std::string& image, int file) {
  const auto null = CO_TRY(open_at(AT_FDCWD, "/dev/null", O_RDONLY));
  Pipe output = CO_TRY(make_pipe());
  launcher::Request request = launch_of(id, as_tool(argv));
  request.bases = {image};
  request.limits = {.memory_bytes = 4 * gib, .processes = most_threads};
  CO_TRY(co_await kill(id));
  CO_TRY(
      co_await launcher_.call(request, {null.get(), output.write.get(), output.write.get(), file}));
  output.write.reset();
  const auto ran = co_await await_tool(std::move(output.read));
  CO_TRY(co_await kill(id));
  CO_TRY(ran);
  co_return Result<>{};
}

}  // namespace berth::provider::vm
