#include "provider/vm/vm_provider.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/defer.hpp"
#include "base/random.hpp"
#include "provider/native/native_provider.hpp"
#include "provider/options.hpp"
#include "provider/vm/machines.hpp"

namespace berth::provider {
namespace {

using Verdict = Finding::Verdict;

constexpr std::string_view trial_prefix = "trial";

Finding find_qemu() {
  utsname host{};
  ::uname(&host);
  if (host.machine != std::string_view("x86_64")) {
    return {"qemu", Verdict::failed, "VMs need an x86-64 host", "use another provider"};
  }
  if (::access(vm::qemu_program, X_OK) == 0) return {"qemu", Verdict::ok, "it is installed"};
  return {"qemu", Verdict::failed, format("there is no {}", vm::qemu_program),
          "install it, as with `sudo apt install qemu-system-x86`"};
}

Finding find_kernel(const vm::Kernel& kernel) {
  if (const auto release = kernel.release()) return {"kernel", Verdict::ok, "Linux " + *release};
  return {"kernel", Verdict::failed, "there is no kernel for VMs yet",
          "`berth setup vm` fetches one"};
}

// The limits are the VM's own kernel's work. An image keeps its owners only where `host` has them.
Capabilities capabilities_on(const Capabilities& host) {
  return {.isolation = Isolation::vm,
          .egress_modes = {EgressMode::off, EgressMode::allow, EgressMode::open},
          .egress_path = EgressPath::transparent,
          .limits_cpu = true,
          .limits_memory = true,
          .limits_processes = true,
          .limits_disk = true,
          .swap = true,
          .images = true,
          .builds = host.builds,
          .writable_root = host.switch_user,
          .switch_user = true,
          .survives_out_of_memory = true,
          .read_only_paths = true,
          .reports_limits = true,
          .pools = true,
          .lifecycle{.pauses = true,
                     .pause_fills_disk = true,
                     .snapshots = true,
                     .snapshots_keep_processes = true}};
}

class VmProvider final : public Provider {
 public:
  explicit VmProvider(const Context& context)
      : host_(dynamic_cast<HostProvider&>(*context.base)),
        chosen_kernel_(option(context.options, "kernel")),
        hypervisor_(host_.launcher(), context.home),
        kernel_(context.home + "/vm/kernel"),
        images_(hypervisor_, context.home + "/vm/images"),
        starters_(hypervisor_, kernel_, context.home + "/vm/cache",
                  option(context.options, "accelerator")),
        machines_({host_.launcher(), hypervisor_, kernel_, images_, starters_},
                  context.home + "/vm") {
    host_.forget_image = [this](const std::string& id) { return images_.forget(id); };
    if (context.eager) ignore(host_.launcher().ensure_running());  // `describe` reports a failure.
  }

  Async<Description> describe() override {
    const Description host = co_await host_.describe();
    Description description{capabilities_on(host.capabilities),
                            {find_qemu(), find_kernel(kernel_)}};
    if (const Result<> confines = host.available(); !confines) {
      description.findings.push_back(
          {"confinement", Verdict::failed,
           "QEMU runs in a native sandbox, and " + confines.error().message});
    } else if (!host.capabilities.switch_user) {
      description.findings.push_back(
          {"ids", Verdict::warning,
           "images are imported without their owners, so a VM has no writable root",
           "`berth doctor --provider native` says why"});
    }
    if (!description.available()) co_return description;
    const auto verdict = starters_.verdict();
    description.needs_examining = !verdict;
    if (verdict) description.findings.push_back(*verdict);
    if (verdict && verdict->verdict == Verdict::warning)
      description.notes.push_back(verdict->detail);
    co_return description;
  }

  Async<Description> examine() override {
    const Result<> decided = (co_await describe()).needs_examining ? co_await decide() : Result<>{};
    Description description = co_await describe();
    if (!decided)
      description.findings.push_back({"accelerator", Verdict::failed, decided.error().message});
    co_return description;
  }

  Async<Result<>> set_up() override {
    const auto turn = co_await setting_up_.lock();
    const Finding qemu = find_qemu();
    if (qemu.verdict == Verdict::failed) co_return fail(Errc::unavailable, "{}", qemu.sentence());
    co_return co_await kernel_.prepare(chosen_kernel_);
  }

  Async<Result<bool>> create(const MachineSpec& machine, const std::string& snapshot) override {
    CO_TRY((co_await examine()).available());
    co_return co_await in_turn<bool>(machine.id, [&]() -> Async<Result<bool>> {
      if (!snapshot.empty()) co_return co_await machines_.create_from(machine, snapshot);
      CO_TRY(co_await machines_.create(machine));
      co_return false;
    });
  }

  Async<Result<bool>> resume(const MachineSpec& machine) override {
    CO_TRY((co_await examine()).available());
    co_return co_await in_turn<bool>(machine.id, [&]() -> Async<Result<bool>> {
      CO_TRY(co_await machines_.stop(machine.id));
      const Result<> started = co_await machines_.start(machine);
      // The broker would destroy a machine that it took for lost, and this one's disk is whole.
      if (!started && started.error().code == Errc::machine_lost &&
          machines_.machine(machine.id).exists()) {
        co_return fail(Errc::unavailable, "the VM did not start: {}", started.error().message);
      }
      CO_TRY(started);
      co_return false;
    });
  }

  Async<Result<lifecycle::Sighting>> probe(const std::string& id) override {
    co_return co_await in_turn<lifecycle::Sighting>(id, [&] { return machines_.sight(id); });
  }

  Async<Result<Inventory>> inventory() override {
    Inventory inventory;
    for (const std::string& id : CO_TRY(machines_.list("machines"))) {
      if (id.starts_with(trial_prefix)) {
        if (!busy_.contains(id)) ignore(co_await destroy(id));
        continue;
      }
      // Settling may take long, so it is left to the machine's own probe.
      const lifecycle::Sighting unknown{lifecycle::Presence::unknown};
      inventory.machines[id] =
          machines_.is_settled(id) ? (co_await machines_.sight(id)).value_or(unknown) : unknown;
    }
    for (const std::string& id : CO_TRY(machines_.list("snapshots")))
      inventory.snapshots.push_back(id);
    co_return inventory;
  }

  Async<Result<Usage>> measure(const std::string& id, bool /*with_disk*/) override {
    const vm::Folder folder = machines_.machine(id);
    // While it runs, its guest knows better what is in use.
    co_return Usage{folder.has(vm::memory_file) ? std::optional(0UL) : std::nullopt,
                    folder.bytes()};
  }

  Async<Result<std::unique_ptr<ByteStream>>> connect(const std::string& id) override {
    CO_TRY(co_await probe(id));
    co_return co_await hypervisor_.connect(id);
  }

  Async<Result<>> stop(const std::string& id) override {
    co_return co_await in_turn(id, [&] { return machines_.stop(id); });
  }

  Async<Result<>> destroy(const std::string& id) override {
    CO_TRY(co_await hypervisor_.kill(id));
    co_return co_await in_turn(id, [&] { return remove(machines_.machine(id)); });
  }

  Async<Result<>> pause(const std::string& id) override {
    co_return co_await in_turn(id, [&] { return machines_.pause(id); });
  }

  Async<Result<>> unpause(const std::string& id) override {
    co_return co_await in_turn(id, [&] { return machines_.unpause(id); });
  }

  Async<Result<>> take_snapshot(const MachineSpec& machine, const std::string& snapshot) override {
    const Result<> taken =
        co_await in_turn(machine.id, [&] { return machines_.take_snapshot(machine.id, snapshot); });
    if (!taken) ignore(co_await remove_snapshot(snapshot));
    co_return taken;
  }

  Async<Result<>> remove_snapshot(const std::string& snapshot) override {
    return remove(machines_.snapshot(snapshot));
  }

 private:
  static Async<Result<>> remove(vm::Folder folder) {
    co_return co_await async::offload(async::Lane::blocking, [&] { return folder.remove(); });
  }

  // Settles the machine before, in case of a crash, and after, in case `work` left it halted.
  template <typename T = void, typename Work>
  Async<Result<T>> in_turn(const std::string& id, Work work) {
    co_await turn_ended_.until([&] { return !busy_.contains(id); });
    busy_.insert(id);
    const Defer end([&] {
      busy_.erase(id);
      turn_ended_.notify();
    });
    CO_TRY(co_await machines_.settle(id));
    Result<T> done = co_await work();
    const Result<> settled = co_await machines_.settle(id);
    if (done) CO_TRY(settled);
    co_return done;
  }

  // The trial has a folder so that the next broker finds its QEMU, should this one die.
  Async<Result<>> decide() {
    const std::string id = format("{}{}", trial_prefix, random_hex(8));
    const Result<> decided = co_await in_turn(id, [&]() -> Async<Result<>> {
      CO_TRY(machines_.machine(id).begin());
      co_return co_await starters_.decide(id);
    });
    CO_TRY(co_await destroy(id));
    co_return decided;
  }

  HostProvider& host_;
  std::string chosen_kernel_;
  vm::Hypervisor hypervisor_;
  vm::Kernel kernel_;
  vm::ImageDisks images_;
  vm::Starters starters_;
  vm::Machines machines_;
  std::set<std::string> busy_;
  async::Event turn_ended_;
  async::Mutex setting_up_;
};

}  // namespace

std::unique_ptr<Provider> make_vm(const Context& context) {
  return std::make_unique<VmProvider>(context);
}

}  // namespace berth::provider
