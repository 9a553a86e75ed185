#include "provider/native/native_provider.hpp"

#include <cmath>

#include "base/files.hpp"
#include "provider/guest_socket.hpp"
#include "provider/native/launcher_client.hpp"

namespace berth::provider {
namespace {

using launcher::Action;

Description description_of(launcher::Facts facts) {
  return {.capabilities{.isolation = Isolation::namespaces,
                        .egress_modes = {EgressMode::off},
                        .limits_cpu = facts.limits_cpu,
                        .limits_memory = facts.limits_memory,
                        .limits_processes = facts.limits_processes,
                        .images = true,
                        .writable_root = facts.has_writable_root,
                        .writable_host_image = facts.has_writable_host_image,
                        .switch_user = facts.has_id_range,
                        .survives_out_of_memory = facts.limits_memory,
                        .read_only_paths = true},
          .findings = std::move(facts.findings)};
}

launcher::Limits limits_of(const Settings& settings) {
  // With no pids cgroup the default still goes along, as a backstop against fork bombs.
  const auto processes =
      settings.max_processes ? settings.max_processes : default_settings.max_processes;
  return {.memory_bytes = settings.memory_mib.value_or(0) * mib,
          .cpu_millicores =
              static_cast<std::uint32_t>(std::lround(settings.cpu_cores.value_or(0) * 1000)),
          .processes = static_cast<std::uint32_t>(processes.value_or(0))};
}

std::string cgroup_option(const StringMap& options) {
  const auto found = options.find("cgroup");
  if (found == options.end()) return "";
  return found->second.starts_with('/') ? found->second : "/" + found->second;
}

class NativeProvider final : public Provider {
 public:
  explicit NativeProvider(const Context& context)
      : launcher_(context.home + "/native", cgroup_option(context.options)),
        sockets_(context.home) {
    if (context.eager) ignore(launcher_.ensure_running());  // `describe` reports a failure.
  }

  Async<Description> describe() override {
    if (described_generation_ == launcher_.generation()) co_return description_;
    auto reply = co_await launcher_.call({.action = Action::describe});
    if (!reply) {
      co_return description_of(
          {.findings{{"launcher", Finding::Verdict::failed, reply.error().message}}});
    }
    description_ = description_of(std::move(reply->facts));
    if (description_.available()) {
      described_generation_ = launcher_.generation();
    } else {
      launcher_.dismiss();  // So that a fix takes effect without a restart.
    }
    co_return description_;
  }

  Async<Result<>> start(const MachineSpec& machine) override {
    auto launched = co_await launch(machine);
    if (launched || launched.error().code != Errc::conflict) co_return launched;
    CO_TRY(co_await stop(machine.id));
    co_return co_await launch(machine);
  }

  Async<Result<std::unique_ptr<ByteStream>>> connect(const std::string& id) override {
    co_return sockets_.connect(id);
  }

  Async<Result<>> stop(const std::string& id) override { return end(Action::stop, id); }
  Async<Result<>> destroy(const std::string& id) override { return end(Action::destroy, id); }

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

  Async<Result<>> remove_image(const std::string& id) override {
    CO_TRY(co_await launcher_.call({.action = Action::remove_image, .id = id}));
    co_return Result<>{};
  }

  Async<Result<std::vector<std::string>>> list_images() override {
    co_return CO_TRY(co_await launcher_.call({.action = Action::list_images})).images;
  }

 private:
  Async<Result<>> launch(const MachineSpec& machine) {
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
    launcher::Request request{.action = Action::launch,
                              .id = machine.id,
                              .image = machine.image_id,
                              .user = machine.user,
                              .writable_root = machine.writable_root,
                              .limits = limits_of(settings)};
    for (const auto& [name, is_read_only] : machine.supplied) {
      request.supplied.push_back({name, is_read_only});
    }
    CO_TRY(co_await launcher_.call(request, {listener.get(), secret.read.get()}));
    co_return Result<>{};
  }

  Async<Result<>> end(Action action, const std::string& id) {
    CO_TRY(co_await launcher_.call({.action = action, .id = id}));
    sockets_.remove(id);
    co_return Result<>{};
  }

  LauncherClient launcher_;
  GuestSockets sockets_;
  Description description_;
  int described_generation_ = -1;
};

}  // namespace

std::unique_ptr<Provider> make_native(const Context& context) {
  return std::make_unique<NativeProvider>(context);
}

}  // namespace berth::provider
