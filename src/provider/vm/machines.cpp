#include "provider/vm/machines.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "provider/native/requests.hpp"
#include "wire/codec.hpp"

namespace berth::provider::vm {
namespace {

using lifecycle::Presence;

constexpr const char* unfinished_memory = "memory.part";
constexpr std::uint64_t usual_disk_bytes = 256 * gib;  // Sparse.
constexpr Seconds start_patience{120};                 // It may have a journal to replay.
constexpr Seconds flush_patience{300};

template <typename Job>
auto blocking(Job job) {
  return async::offload(async::Lane::blocking, std::move(job));
}

launcher::Request plan_of(const MachineSpec& spec) {
  launcher::Request plan = request_for(launcher::Action::launch, spec);
  plan.id.clear();
  plan.limits.memory_bytes = *resolve(default_settings, spec.settings).memory_mib * mib;
  return plan;
}

// Everything that the saved memory goes with, but not that itself.
Result<> copy_files(const Folder& source, const Folder& copy) {
  for (const char* name : {"vmlinuz", "modules", "image"})
    TRY(copy.link(name, source.path_of(name)));
  for (const char* name : {"record", "disk", "swap"}) TRY(copy.copy(name, source));
  return {};
}

Result<> sync_files(const Folder& folder) {
  for (const char* name : {"record", "disk", "swap"}) TRY(folder.sync(name));
  return {};
}

// Before the disks can change, or after a loss of power that memory would be restored over them.
Result<> drop_memory(const Folder& folder) {
  TRY(folder.erase(memory_file));
  return folder.sync();
}

}  // namespace

Folder Machines::machine(const std::string& id) const {
  return Folder(format("{}/machines/{}", folder_, id));
}

Folder Machines::snapshot(const std::string& id) const {
  return Folder(format("{}/snapshots/{}", folder_, id));
}

Result<std::set<std::string>> Machines::list(std::string_view kind) const {
  std::set<std::string> ids;
  const std::string path = format("{}/{}", folder_, kind);
  if (!exists(AT_FDCWD, path)) return ids;
  TRY(for_each_name(TRY(open_directory(AT_FDCWD, path)).get(),
                    [&](std::string_view name) { ids.emplace(name.substr(0, name.find('.'))); }));
  return ids;
}

Async<Result<lifecycle::Sighting>> Machines::sight(const std::string& id) {
  const Folder folder = machine(id);
  if (!folder.exists()) co_return lifecycle::Sighting{};
  if (folder.has(memory_file)) co_return lifecycle::Sighting{Presence::paused};
  const auto qemu =
      CO_TRY(co_await parts_.hypervisor.ask_launcher(launcher::Action::probe, id)).machine;
  co_return qemu.is_running ? lifecycle::Sighting{Presence::running, qemu.started_ms}
                            : lifecycle::Sighting{Presence::stopped};
}

bool Machines::is_settled(const std::string& id) const {
  return !machine(id).has(starting_mark) && !machine(id).has(held_mark);
}

Async<Result<>> Machines::settle(const std::string& id) {
  const Folder folder = machine(id);
  if (is_settled(id)) co_return Result<>{};
  CO_TRY(co_await blocking([&]() -> Result<> {
    TRY(folder.erase(unfinished_memory));
    return folder.sync();
  }));
  if (!folder.has(starting_mark) && !folder.has(memory_file)) {
    // One that is only slow gets another try. If it stays silent, its heartbeat has it stopped.
    const Result<> released = co_await release(id);
    if (released || released.error().code != Errc::machine_lost) co_return Result<>{};
  }
  CO_TRY(co_await parts_.hypervisor.kill(id));
  CO_TRY(folder.erase(starting_mark));
  co_return folder.erase(held_mark);
}

Async<Result<>> Machines::create(const MachineSpec& spec) {
  const Folder folder = machine(spec.id);
  const Folder draft = CO_TRY(folder.begin());
  CO_TRY(draft.link("image", CO_TRY(co_await parts_.images.get(spec.image_id, spec.id))));
  const auto disk = CO_TRY(draft.create("disk"));
  const std::uint64_t limit = plan_of(spec).limits.disk_bytes;
  const launcher::Request request{.action = launcher::Action::format_disk,
                                  .limits{.disk_bytes = limit > 0 ? limit : usual_disk_bytes}};
  CO_TRY(co_await parts_.launcher.call(request, {disk.get()}));
  CO_TRY(co_await blocking([&] { return folder.finish(); }));
  co_return co_await start(spec);
}

Async<Result<bool>> Machines::create_from(const MachineSpec& spec, const std::string& snapshot_id) {
  const Folder folder = machine(spec.id);
  const Folder source = snapshot(snapshot_id);
  if (!source.exists()) co_return fail(Errc::not_found, "the snapshot is gone");
  const launcher::Request saved = CO_TRY(source.record()).plan;
  const launcher::Request wanted = plan_of(spec);
  const bool fits = spec.takes_processes && wire::encode(saved) == wire::encode(wanted);
  CO_TRY(co_await blocking([&]() -> Result<> {
    const Folder draft = TRY(folder.begin());
    TRY(copy_files(source, draft));
    if (fits) TRY(draft.link(memory_file, source.path_of(memory_file)));
    TRY(sync_files(draft));
    return folder.finish();
  }));
  if (fits) {
    const Result<> restored = co_await unpause(spec.id);
    if (restored) co_return true;
    if (restored.error().code != Errc::machine_lost) CO_TRY(restored);
  }
  CO_TRY(co_await start(spec));
  co_return false;
}

Async<Result<UniqueFd>> Machines::load_starter(const std::string& id, const Hardware& hardware) {
  const Folder folder = machine(id);
  const auto memory = CO_TRY(co_await parts_.starters.open(id, hardware, folder));
  auto restored = co_await parts_.hypervisor.restore(id, hardware, folder.path(), memory.get());
  if (restored || restored.error().code != Errc::damaged) co_return restored;
  parts_.starters.discard(hardware, folder);
  co_return fail(Errc::unavailable, "{}", restored.error().message);
}

Async<Result<>> Machines::start(const MachineSpec& spec) {
  const Folder folder = machine(spec.id);
  if (!folder.exists()) co_return fail(Errc::machine_lost, "the machine's folder is gone");
  const Record record{.hardware = CO_TRY(co_await parts_.starters.hardware_for(spec.settings)),
                      .plan = plan_of(spec)};
  CO_TRY(folder.mark(starting_mark));
  CO_TRY(co_await blocking([&]() -> Result<> {
    TRY(drop_memory(folder));
    for (const char* name : {"vmlinuz", "modules"})
      TRY(folder.link(name, format("{}/{}", parts_.kernel.folder(), name)));
    // Its first page is a header.
    const auto swap_size = static_cast<off_t>(record.plan.limits.swap_bytes + mib);
    TRY(check(::ftruncate(TRY(folder.create("swap")).get(), swap_size), "size the VM's swap"));
    return folder.put(record);
  }));
  UniqueFd console = CO_TRY(co_await load_starter(spec.id, record.hardware));
  CO_TRY(co_await parts_.hypervisor.proceed(spec.id));
  const init::Order order{.action = init::Action::start, .plan = record.plan};
  const Result<> started = co_await parts_.hypervisor.order(spec.id, order, start_patience);
  if (started) co_return folder.erase(starting_mark);
  const Error error =
      co_await parts_.hypervisor.give_up(spec.id, std::move(console), started.error());
  co_return fail(error.code == Errc::internal ? error.code : Errc::unavailable,
                 "the VM did not start: {}", error.message);
}

// A VM that will not flush is ended all the same, or it never could be.
Async<Result<>> Machines::stop(const std::string& id) {
  const Folder folder = machine(id);
  Result<> flushed;
  if (CO_TRY(co_await sight(id)).presence == Presence::running) {
    const init::Order order{.action = init::Action::shut_down};
    flushed = co_await parts_.hypervisor.order(id, order, flush_patience);
  }
  CO_TRY(co_await parts_.hypervisor.kill(id));
  if (!folder.exists()) co_return Result<>{};
  CO_TRY(co_await blocking([&]() -> Result<> {
    TRY(drop_memory(folder));
    for (const char* name : {"swap", held_mark}) TRY(folder.erase(name));
    return folder.has("disk") ? folder.sync("disk") : Result<>{};
  }));
  if (flushed || flushed.error().code == Errc::machine_lost) co_return Result<>{};
  co_return fail(Errc::internal,
                 "the VM was ended without a flush, so its latest writes outside the workspace may "
                 "be lost: {}",
                 flushed.error().message);
}

// Leaves the VM halted, with its memory in the file `name` of `into`.
Async<Result<>> Machines::hold(const std::string& id, const Folder& into, std::string_view name) {
  const Folder folder = machine(id);
  const Record record = CO_TRY(folder.record());
  const auto memory = CO_TRY(into.create(name));
  CO_TRY(folder.mark(held_mark));
  const init::Order order{.action = init::Action::freeze};
  CO_TRY(co_await parts_.hypervisor.order(id, order, flush_patience));
  co_return co_await parts_.hypervisor.save(id, record.hardware, memory.get());
}

Async<Result<>> Machines::release(const std::string& id) {
  CO_TRY(co_await parts_.hypervisor.proceed(id));
  const init::Order order{.action = init::Action::thaw};
  CO_TRY(co_await parts_.hypervisor.order(id, order, flush_patience));
  co_return machine(id).erase(held_mark);
}

Async<Result<>> Machines::pause(const std::string& id) {
  const Folder folder = machine(id);
  if (folder.has(memory_file)) co_return Result<>{};
  CO_TRY(co_await hold(id, folder, unfinished_memory));
  co_return co_await blocking([&]() -> Result<> {
    TRY(sync_files(folder));
    return folder.publish(unfinished_memory, memory_file);
  });
}

Async<Result<>> Machines::unpause(const std::string& id) {
  const Folder folder = machine(id);
  if (!folder.has(memory_file)) {
    if (CO_TRY(co_await sight(id)).presence == Presence::running) co_return Result<>{};
    co_return fail(Errc::machine_lost, "its processes were killed");
  }
  CO_TRY(folder.mark(held_mark));
  const auto restore = [&]() -> Async<Result<UniqueFd>> {
    const Hardware hardware = CO_TRY(folder.record()).hardware;
    CO_TRY(Starters::check_fits(hardware));
    const auto memory = CO_TRY(open_at(AT_FDCWD, folder.path_of(memory_file), O_RDONLY));
    co_return co_await parts_.hypervisor.restore(id, hardware, folder.path(), memory.get());
  };
  const auto restored = co_await restore();
  if (!restored && restored.error().code != Errc::damaged) {
    co_return fail(restored.error().code,
                   "{}. `berth stop` gives its processes up, and keeps its files",
                   restored.error().message);
  }
  CO_TRY(co_await blocking([&] { return drop_memory(folder); }));
  if (restored) co_return co_await release(id);
  CO_TRY(folder.erase(held_mark));
  co_return fail(Errc::machine_lost, "{}. Its files are kept", restored.error().message);
}

Async<Result<>> Machines::take_snapshot(const std::string& id, const std::string& snapshot_id) {
  const Folder folder = snapshot(snapshot_id);
  if (folder.exists()) co_return Result<>{};
  const Folder draft = CO_TRY(co_await blocking([&] { return folder.begin(); }));
  CO_TRY(co_await hold(id, draft, memory_file));
  CO_TRY(co_await blocking([&] { return copy_files(machine(id), draft); }));
  CO_TRY(co_await release(id));
  co_return co_await blocking([&]() -> Result<> {
    TRY(sync_files(draft));
    TRY(draft.sync(memory_file));
    return folder.finish();
  });
}

}  // namespace berth::provider::vm
