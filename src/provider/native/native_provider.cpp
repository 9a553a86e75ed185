#include "provider/native/native_provider.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "async/event.hpp"
#include "base/files.hpp"
#include "provider/guest_socket.hpp"
#include "provider/native/buildah.hpp"
#include "provider/native/launcher_client.hpp"
#include "provider/native/requests.hpp"
#include "provider/native/write_backlog.hpp"
#include "provider/options.hpp"
#include "wire/codec.hpp"

namespace berth::provider {
namespace {

using launcher::Action;

using lifecycle::Presence;
using lifecycle::SavedState;

Result<> builds_with(const launcher::Facts& facts) {
  if (facts.has_writable_root) return {};
  return fail(Errc::unsupported,
              "a build's steps need a root user, which sandboxes cannot have on this host; `berth "
              "doctor` says why");
}

Description description_of(launcher::Facts facts, SavedState wanted) {
  return {
      .capabilities{.isolation = Isolation::namespaces,
                    .egress_modes = {EgressMode::off, EgressMode::allow, EgressMode::open},
                    .egress_path = EgressPath::transparent,
                    .limits_cpu = facts.limits_cpu,
                    .limits_memory = facts.limits_memory,
                    .limits_processes = facts.limits_processes,
                    .limits_disk = facts.limits_disk,
                    .reserves_memory = facts.limits_memory,
                    .images = true,
                    .builds = builds_with(facts),
                    .host_image = true,
                    .writable_root = facts.has_writable_root,
                    .writable_host_image = facts.has_writable_host_image,
                    .switch_user = facts.has_id_range,
                    .survives_out_of_memory = facts.limits_memory,
                    .read_only_paths = true,
                    .pools = true,
                    .mounts_versions = facts.renames_in_overlays,
                    .lifecycle{.saved_state = facts.has_overlays ? wanted : SavedState::in_place,
                               .pauses = facts.has_freezer,
                               .pause_keeps_guest = true,
                               .snapshots = facts.has_overlays}},
      .findings = std::move(facts.findings)};
}

lifecycle::Sighting sighting_of(const launcher::Machine& machine) {
  if (!machine.is_running) return {machine.exists ? Presence::stopped : Presence::none};
  return {machine.is_frozen ? Presence::paused : Presence::running, machine.started_ms};
}

SavedState saved_state_option(const StringMap& options) {
  return option(options, "saved_state") == "snapshot" ? SavedState::snapshot : SavedState::in_place;
}

std::string cgroup_option(const StringMap& options) {
  const auto found = options.find("cgroup");
  if (found == options.end()) return "";
  return found->second.starts_with('/') ? found->second : "/" + found->second;
}

class NativeProvider final : public HostProvider {
 public:
  explicit NativeProvider(const Context& context)
      : launcher_(context.home + "/native", cgroup_option(context.options)),
        sockets_(context.home),
        saved_state_(saved_state_option(context.options)) {
    if (context.eager) ignore(launcher_.ensure_running());  // `describe` reports a failure.
  }

  LauncherClient& launcher() override { return launcher_; }

  Async<Description> describe() override {
    if (described_generation_ == launcher_.generation()) co_return description_;
    auto reply = co_await launcher_.call({.action = Action::describe});
    if (!reply) {
      co_return description_of(
          {.findings{{"launcher", Finding::Verdict::failed, reply.error().message}}}, saved_state_);
    }
    description_ = description_of(std::move(reply->facts), saved_state_);
    if (description_.available()) {
      described_generation_ = launcher_.generation();
    } else {
      launcher_.dismiss();  // So that a fix takes effect without a restart.
    }
    co_return description_;
  }

  // A trial that failed is made again, so that a fix takes effect without a restart.
  Async<Description> examine() override {
    const auto turn = co_await examining_.lock();
    Description known = co_await describe();
    if (!known.available() || examined_generation_ == launcher_.generation()) co_return known;
    const auto reply = co_await launcher_.call({.action = Action::try_disk});
    co_await describe();  // The launcher may be a new one.
    if (!reply) co_return description_;

    const Finding& finding = reply->facts.findings.front();
    std::erase_if(description_.findings,
                  [&](const Finding& old) { return old.step == finding.step; });
    description_.findings.push_back(finding);
    description_.capabilities.limits_disk = reply->facts.limits_disk;
    if (reply->facts.limits_disk) examined_generation_ = launcher_.generation();
    co_return description_;
  }

  Async<Result<bool>> create(const MachineSpec& machine, const std::string& snapshot) override {
    if (!snapshot.empty()) {
      CO_TRY(co_await tell(request_for(Action::restore_snapshot, machine, snapshot)));
    }
    CO_TRY(co_await launch(machine, false));
    co_return false;
  }

  Async<Result<bool>> resume(const MachineSpec& machine) override {
    auto launched = co_await launch(machine, true);
    if (!launched && launched.error().code == Errc::conflict) {
      CO_TRY(co_await stop(machine.id));
      launched = co_await launch(machine, true);
    }
    CO_TRY(launched);
    co_return false;
  }

  Async<Result<lifecycle::Sighting>> probe(const std::string& id) override {
    co_return sighting_of(CO_TRY(co_await launcher_.call({Action::probe, id})).machine);
  }

  Async<Result<Inventory>> inventory() override {
    const auto file = CO_TRY(own(::memfd_create("inventory", MFD_CLOEXEC), "make a memory file"));
    CO_TRY(co_await launcher_.call({.action = Action::inventory}, {file.get()}));
    ::lseek(file.get(), 0, SEEK_SET);
    auto found = CO_TRY(wire::decode<launcher::Inventory>(CO_TRY(read_all(file.get(), gib)), gib));
    Inventory inventory{.snapshots = std::move(found.snapshots)};
    for (const auto& machine : found.machines) {
      if (!machine.id.starts_with(program_prefix))
        inventory.machines[machine.id] = sighting_of(machine);
    }
    backlog_.watch([&](const std::string& id) { return inventory.machines.contains(id); });
    co_return inventory;
  }

  Async<Result<Usage>> measure(const std::string& id, bool with_disk) override {
    const auto reply = CO_TRY(
        co_await launcher_.call({.action = Action::measure, .id = id, .measures_disk = with_disk}));
    co_return Usage{reply.usage.memory_bytes, reply.usage.disk_bytes};
  }

  std::uint64_t unsettled_bytes() override { return backlog_.bytes(); }

  Async<Result<>> pause(const std::string& id) override { return tell({Action::pause, id}); }
  Async<Result<>> unpause(const std::string& id) override { return tell({Action::unpause, id}); }

  Async<Result<>> take_snapshot(const MachineSpec& machine, const std::string& snapshot) override {
    return tell(request_for(Action::take_snapshot, machine, snapshot));
  }

  Async<Result<>> turn_into_snapshot(const MachineSpec& machine) override {
    return tell(request_for(Action::turn_into_snapshot, machine, machine.id));
  }

  Async<Result<>> remove_snapshot(const std::string& snapshot) override {
    return tell({Action::remove_snapshot, snapshot});
  }

  Async<Result<std::unique_ptr<ByteStream>>> connect(const std::string& id) override {
    co_return sockets_.connect(id);
  }

  Async<Result<>> stop(const std::string& id) override { return end(Action::stop, id); }
  Async<Result<>> destroy(const std::string& id) override {
    sockets_.remove(id);  // After a crash, only the machine's folder would lead back to it.
    return end(Action::destroy, id);
  }

  Async<Result<>> import_image(const std::string& id,
                               std::span<const std::string> layers) override {
    std::vector<UniqueFd> files;
    std::vector<int> fds;
    for (const std::string& layer : layers) {
      fds.push_back(files.emplace_back(CO_TRY(open_at(AT_FDCWD, layer, O_RDONLY))).get());
    }
    CO_TRY(co_await launcher_.call({.action = Action::unpack_image, .id = id}, fds));
    co_return Result<>{};
  }

  Async<Result<FoundImage>> build_image(const ImageBuild& build, Workshop& workshop) override {
    CO_TRY(find_buildah());
    const std::string tar = build.scratch + "/image.tar";
    FoundImage image = CO_TRY(co_await run_buildah(build, workshop, tar));
    CO_TRY(co_await import_image(build.image_id, {&tar, 1}));
    co_return image;
  }

  Async<Result<>> remove_image(const std::string& id) override {
    if (forget_image) CO_TRY(co_await forget_image(id));
    co_return co_await tell({Action::remove_image, id});
  }

  Async<Result<std::vector<std::string>>> list_images() override {
    co_return CO_TRY(co_await launcher_.call({.action = Action::list_images})).images;
  }

 private:
  Async<Result<>> tell(launcher::Request request) {
    CO_TRY(co_await launcher_.call(request));
    co_return Result<>{};
  }

  Async<Result<>> launch(const MachineSpec& machine, bool must_exist) {
    // A broker that was restarted elsewhere may have lost the cgroups that this sandbox relies on.
    const Capabilities can = (co_await describe()).capabilities;
    const Settings& settings = machine.settings;
    if (description_.available() &&
        ((settings.cpu_cores && !can.limits_cpu) || (settings.memory_mib && !can.limits_memory) ||
         (settings.max_processes && !can.limits_processes))) {
      co_return fail(Errc::unsupported,
                     "the sandbox was created with limits that berthd can no longer enforce; "
                     "`berth doctor` says how to get them back");
    }
    const auto listener = CO_TRY(sockets_.listen(machine.id));
    Pipe secret = CO_TRY(make_pipe());
    CO_TRY(write_all(secret.write.get(), machine.guest_secret));
    secret.write.reset();
    launcher::Request request = request_for(Action::launch, machine);
    request.must_exist = must_exist;
    CO_TRY(co_await launcher_.call(request, {listener.get(), secret.read.get()}));
    if (settings.disk_mib) backlog_.watch([&](const std::string& id) { return id == machine.id; });
    co_return Result<>{};
  }

  Async<Result<>> end(Action action, const std::string& id) {
    CO_TRY(co_await launcher_.call({.action = action, .id = id}));
    sockets_.remove(id);
    backlog_.forget(id);
    co_return Result<>{};
  }

  LauncherClient launcher_;
  GuestSockets sockets_;
  WriteBacklog backlog_;
  SavedState saved_state_;
  Description description_;
  int described_generation_ = -1;
  int examined_generation_ = -1;
  async::Mutex examining_;
};

}  // namespace

std::unique_ptr<Provider> make_native(const Context& context) {
  return std::make_unique<NativeProvider>(context);
}

}  // namespace berth::provider
