#include "provider/local/local_provider.hpp"

#include <array>
#include <csignal>
#include <cstdio>

#include "base/disk_use.hpp"
#include "base/files.hpp"
#include "base/install.hpp"
#include "base/process.hpp"
#include "provider/guest_socket.hpp"
#include "wire/codec.hpp"

namespace berth::provider {
namespace {

using lifecycle::Presence;

struct GuestRecord {
  std::uint8_t version = 1;
  ProcessIdentity process;
  std::int64_t started_ms = 0;
};

GuestRecord read_record(const std::string& folder) {
  const auto bytes = read_file(AT_FDCWD, folder + "/record");
  return wire::decode<GuestRecord>(bytes.value_or("")).value_or(GuestRecord{});
}

lifecycle::Sighting sight(const std::string& folder) {
  const GuestRecord record = read_record(folder);
  if (is_running(record.process)) return {Presence::running, record.started_ms};
  return {exists(AT_FDCWD, folder) ? Presence::stopped : Presence::none};
}

// On SIGTERM the guest kills all that it started, and then exits.
Result<> end_guest(const std::string& folder) {
  const GuestRecord record = read_record(folder);
  if (record.version > GuestRecord{}.version)
    return fail(Errc::unsupported, "the machine was started by a newer berth; use that to stop it");
  if (const auto guest = PidFd::reattach(record.process)) {
    TRY(guest->signal(SIGTERM));
    TRY(guest->signal(SIGCONT));
    if (!guest->wait(Seconds(10))) TRY(guest->signal(SIGKILL));
  }
  return remove_tree(AT_FDCWD, folder + "/record");
}

// Renamed first, so that a crash never leaves a part of the machine under its name.
Result<> remove_folder(const std::string& folder) {
  const std::string doomed = folder + ".gone";
  TRY(remove_tree(AT_FDCWD, doomed));
  return remove_tree(AT_FDCWD, std::rename(folder.c_str(), doomed.c_str()) == 0 ? doomed : folder);
}

Result<> start_guest(const std::string& folder, const MachineSpec& machine,
                     const GuestSockets& sockets) {
  TRY(end_guest(folder));
  std::vector<std::string> argv{TRY(installed_program("bin/berth-guest")),
                                "--id",
                                machine.id,
                                "--listen-fd",
                                "3",
                                "--secret-fd",
                                "4",
                                "--state-fd",
                                "5"};
  for (const auto& [name, is_read_only] : folders_of(machine)) {
    TRY(make_directories(AT_FDCWD, format("{}/{}", folder, name)));
    argv.insert(argv.end(), {"--map", format("/{1}={0}/{1}", folder, name)});
  }
  TRY(make_directory(AT_FDCWD, folder + "/state"));

  const auto state = TRY(open_directory(AT_FDCWD, folder + "/state"));
  const auto listener = TRY(sockets.listen(machine.id));
  const auto null = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  const Pipe secret = TRY(make_pipe());
  const std::array fds{null.get(),     null.get(),        null.get(),
                       listener.get(), secret.read.get(), state.get()};
  const pid_t pid = TRY(spawn(argv, {}, fds));

  // A guest that gets no secret exits, so none can be left running without a record.
  TRY(write_file(
      AT_FDCWD, folder + "/record",
      wire::encode(GuestRecord{.process = TRY(identify(pid)), .started_ms = unix_time_ms()}),
      0600));
  return write_all(secret.write.get(), machine.guest_secret);
}

class LocalProvider final : public Provider {
 public:
  explicit LocalProvider(const Context& context) : home_(context.home), sockets_(context.home) {}

  Async<Description> describe() override {
    Description description{.capabilities{.egress_modes = {EgressMode::open}, .host_image = true}};
    description.findings.push_back(
        {"isolation", Finding::Verdict::warning,
         "the local provider has no isolation: commands run as berthd's user, with its files and "
         "network",
         "use it only for code that you trust"});
    co_return description;
  }

  Async<Result<bool>> create(const MachineSpec& machine, const std::string& /*snapshot*/) override {
    CO_TRY(co_await async::offload(async::Lane::blocking, [&] {
      return start_guest(folder_of(machine.id), machine, sockets_);
    }));
    co_return false;
  }

  Async<Result<bool>> resume(const MachineSpec& machine) override {
    if (CO_TRY(co_await probe(machine.id)).presence == Presence::none) {
      co_return fail(Errc::machine_lost, "the machine's folder is gone");
    }
    CO_TRY(co_await create(machine, ""));
    co_return false;
  }

  Async<Result<lifecycle::Sighting>> probe(const std::string& id) override {
    co_return co_await async::offload(async::Lane::blocking, [&] { return sight(folder_of(id)); });
  }

  Async<Result<Inventory>> inventory() override {
    co_return co_await async::offload(async::Lane::blocking, [&]() -> Result<Inventory> {
      Inventory inventory;
      if (!exists(AT_FDCWD, folder_of(""))) return inventory;
      for (const auto& name :
           TRY(sorted_names(TRY(open_directory(AT_FDCWD, folder_of(""))).get()))) {
        const std::string id = name.substr(0, name.find('.'));
        inventory.machines[id] = sight(folder_of(id));
      }
      return inventory;
    });
  }

  Async<Result<Usage>> measure(const std::string& id, bool with_disk) override {
    if (!with_disk) co_return Usage{};
    co_return Usage{.disk_bytes = co_await async::offload(
                        async::Lane::blocking, [&] { return disk_use(AT_FDCWD, folder_of(id)); })};
  }

  Async<Result<std::unique_ptr<ByteStream>>> connect(const std::string& id) override {
    co_return sockets_.connect(id);
  }

  Async<Result<>> stop(const std::string& id) override {
    CO_TRY(
        co_await async::offload(async::Lane::blocking, [&] { return end_guest(folder_of(id)); }));
    sockets_.remove(id);
    co_return Result<>{};
  }

  Async<Result<>> destroy(const std::string& id) override {
    CO_TRY(co_await stop(id));
    co_return co_await async::offload(async::Lane::blocking,
                                      [&] { return remove_folder(folder_of(id)); });
  }

 private:
  [[nodiscard]] std::string folder_of(const std::string& id) const {
    return format("{}/local/{}", home_, id);
  }

  std::string home_;
  GuestSockets sockets_;
};

}  // namespace

std::unique_ptr<Provider> make_local(const Context& context) {
  return std::make_unique<LocalProvider>(context);
}

}  // namespace berth::provider
