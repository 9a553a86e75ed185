#include "base/text.hpp"
#include "crypto/key.hpp"
#include "provider/build.hpp"
#include "provider/hosted/artifacts.hpp"

// All that the hosted providers do alike, which is everything but their vendors' protocols.
namespace berth::provider::hosted {
namespace {

constexpr Milliseconds time_to_save = std::chrono::minutes(10);
constexpr const char* context_folder = "/var/tmp/berth-context";

Capabilities capabilities_of(Vendor& vendor) {
  const std::string& name = vendor.remote().name();
  Capabilities can{
      .isolation = Isolation::vm,
      .is_remote = true,
      .egress_modes = {EgressMode::off, EgressMode::allow, EgressMode::open},
      .egress_path = EgressPath::proxy,
      .opens_directly = true,
      .exposures = {format("a sandbox with an `open` grant uses {}'s network, and its connections "
                           "are not logged",
                           name)},
      .usual = {},
      .images = true,
      .imports = fail(Errc::unsupported,
                      "{} takes no image from the broker; name one that it has, or build a "
                      "Dockerfile that starts `FROM base`",
                      name),
      .builds = {},
      .writable_root = true,
      .switch_user = true,
      .lifecycle{.snapshots = true, .default_idle = usual_idle.count()}};
  vendor.declare(can);
  return can;
}

class HostedProvider final : public Provider {
 public:
  HostedProvider(const std::string& folder, std::unique_ptr<Vendor> vendor)
      : vendor_(std::move(vendor)),
        can_(capabilities_of(*vendor_)),
        guests_(*vendor_),
        machines_(*vendor_, folder),
        snapshots_(*vendor_, machines_, folder + "/snapshots"),
        images_(*vendor_, machines_, folder + "/images"),
        bases_(*vendor_, machines_, folder + "/bases") {}

  Async<Description> describe() override {
    co_return Description{can_, vendor_->choices().problems()};
  }

  Async<Description> examine() override {
    Description description = co_await describe();
    if (!description.available()) co_return description;
    const Remote& remote = vendor_->remote();
    const auto listed = co_await vendor_->list();
    description.findings.push_back(
        listed ? Finding{"credentials", Finding::Verdict::ok,
                         format("{} accepts them, at {}", remote.name(), remote.url())}
               : Finding{"credentials", Finding::Verdict::failed, listed.error().message});
    co_return description;
  }

  [[nodiscard]] StringMap variables() const override { return vendor_->variables(); }

  Async<Result<bool>> create(const MachineSpec& spec, const std::string& snapshot) override {
    if (snapshot.empty()) {
      const Result<> made = co_await create_from_image(spec);
      if (failed_with(made, Errc::not_found)) {
        co_return fail(Errc::image_not_found,
                       "the sandbox's image is gone ({}); check providers.{}, or remove the image "
                       "and build it again",
                       made.error().message, vendor_->choices().provider());
      }
      CO_TRY(made);
    } else {
      CO_TRY(co_await create_from_snapshot(spec, snapshot));
    }
    CO_TRY(without_verdict(co_await start_guest(spec, snapshot.empty())));
    co_return false;
  }

  Async<Result<bool>> resume(const MachineSpec& spec) override {
    bool has_processes = false;
    CO_TRY(co_await machines_.with(spec.id, [&](Machine& machine) -> Async<Result<>> {
      machine.started_ms = unix_time_ms();
      CO_TRY(co_await wake(spec.id, machine, order_for(spec), spec.is_open));
      has_processes = can_.lifecycle.stop_keeps_processes && co_await has_guest(machine);
      if (has_processes) co_return Result<>{};
      co_return co_await guests_.start(machine, spec, false);
    }));
    co_return has_processes;
  }

  Async<Result<lifecycle::Sighting>> probe(const std::string& id) override {
    return machines_.probe(id);
  }

  Async<Result<Inventory>> inventory() override {
    auto machines = CO_TRY(co_await machines_.survey());
    co_return Inventory{std::move(machines), CO_TRY(co_await snapshots_.list())};
  }

  Async<Result<Usage>> measure(const std::string& /*id*/, bool /*with_disk*/) override {
    co_return Usage{};
  }

  Async<Result<std::unique_ptr<ByteStream>>> connect(const std::string& id) override {
    Result<std::unique_ptr<ByteStream>> stream;
    CO_TRY(co_await machines_.with(id, [&](Machine& machine) -> Async<Result<>> {
      stream = co_await guests_.connect(machine);
      if (stream) co_return Result<>{};
      const Status status = CO_TRY(co_await vendor_->look(machine));
      if (status.phase == Phase::gone || status.phase == Phase::asleep) co_return lost(status);
      if (co_await guests_.has_ended(machine))
        co_return fail(Errc::machine_lost, "its guest has ended");
      co_return Result<>{};
    }));
    co_return stream;
  }

  Async<Result<>> stop(const std::string& id) override {
    const Result<> stopped = co_await put_to_sleep(id, false);
    co_return failed_with(stopped, Errc::machine_lost) ? Result<>{} : stopped;
  }

  Async<Result<>> destroy(const std::string& id) override { return machines_.destroy(id); }

  Async<Result<>> pause(const std::string& id) override { return put_to_sleep(id, true); }

  Async<Result<>> unpause(const std::string& id) override {
    co_return co_await machines_.with(id, [&](Machine& machine) {
      // The broker applies the grant once it is awake.
      return wake(id, machine, order_for({}), machine.is_open.value_or(false));
    });
  }

  Async<Result<>> set_open(const std::string& id, bool is_open) override {
    const Result<> set = co_await machines_.with(id, [&](Machine& machine) -> Async<Result<>> {
      if (machine.is_open == is_open) co_return Result<>{};
      // One that sleeps has no processes, or was closed beforehand. It is changed when it wakes.
      const Phase phase = CO_TRY(co_await vendor_->look(machine)).phase;
      if (phase == Phase::asleep || phase == Phase::gone) co_return Result<>{};
      co_return co_await change_network(id, machine, is_open);
    });
    co_return failed_with(set, Errc::machine_lost) ? Result<>{} : set;
  }

  Async<Result<>> take_snapshot(const MachineSpec& spec, const std::string& snapshot) override {
    return snapshots_.capture(snapshot, spec.id);
  }
  Async<Result<>> remove_snapshot(const std::string& snapshot) override {
    return snapshots_.remove(snapshot);
  }

  Async<Result<FoundImage>> adopt_image(const std::string& id, const std::string& name) override {
    if (!(co_await describe()).available())
      co_return fail(Errc::image_not_found, "there is no image {}", quote(name));
    const Result<> adopted = co_await images_.adopt(id, name);
    if (failed_with(adopted, Errc::not_found)) {
      co_return fail(Errc::image_not_found, "there is no image {}: {}", quote(name),
                     adopted.error().message);
    }
    CO_TRY(adopted);
    co_return FoundImage{};
  }

  // Not by a vendor's own builder, whose steps would have neither the build's limits nor its grant.
  Async<Result<FoundImage>> build_image(const ImageBuild& build, Workshop& workshop) override {
    const auto recipe =
        image::recipe_for(build.dockerfile, build.bases, build.target, context_folder);
    if (!recipe) co_return fail(Errc::build_failed, "{}", recipe.error().message);
    CO_TRY(co_await workshop.unpack(build.context_tar, context_folder));
    for (const image::Recipe::Step& step : recipe->steps) {
      co_await workshop.log(format("STEP: {}\n", step.text));
      CO_TRY(co_await workshop.take(step));
    }
    CO_TRY(co_await workshop.run({"rm", "-rf", context_folder}, "", {}));
    CO_TRY(co_await images_.capture(build.image_id, workshop.machine_id()));
    const auto& [env, working_directory, user] = recipe->config;
    co_return FoundImage{env, working_directory, user};
  }

  Async<Result<>> remove_image(const std::string& id) override {
    if (const auto image = co_await images_.find(id);
        image && image->kind == Artifact::Kind::base) {
      const auto turn = co_await capturing_base_.lock();
      for (const std::string& base : CO_TRY(co_await bases_.list()))
        CO_TRY(co_await bases_.remove(base));
    }
    co_return co_await images_.remove(id);
  }
  Async<Result<std::vector<std::string>>> list_images() override { return images_.list(); }

 private:
  // On these errors the broker gives up a snapshot, so they must be about nothing else.
  static bool is_verdict(const Result<>& result) {
    return failed_with(result, Errc::not_found) || failed_with(result, Errc::damaged);
  }
  static Result<> without_verdict(Result<> result) {
    if (is_verdict(result)) result.error().code = Errc::unavailable;
    return result;
  }

  [[nodiscard]] Failure lost(const Status& status) const {
    return fail(Errc::machine_lost, "{} has it as {}", vendor_->remote().name(),
                quote(status.word));
  }

  // The broker ends a run on time. The vendor's limit is for when the broker is away.
  [[nodiscard]] Order order_for(const MachineSpec& spec, Artifact origin = {}) const {
    Milliseconds lifetime(can_.lifecycle.max_lifetime.value_or(0));
    if (const auto wanted = spec.settings.sandbox_timeout_ms)
      lifetime = std::min(lifetime, Milliseconds(*wanted) + time_to_save);
    return {std::move(origin), spec.settings, spec.is_open, spec.wants_vm, lifetime};
  }

  Async<Result<>> start_guest(const MachineSpec& spec, bool is_new) {
    co_return co_await machines_.with(
        spec.id, [&](Machine& machine) { return guests_.start(machine, spec, is_new); });
  }

  Async<Result<>> create_from_snapshot(const MachineSpec& spec, const std::string& id) {
    const Artifact snapshot = CO_TRY(co_await snapshots_.find(id));
    const Result<> made = co_await machines_.create(spec, order_for(spec, snapshot));
    if (!is_verdict(made)) co_return made;
    // A wrong address or project has no listing either.
    const bool is_gone = co_await vendor_->list() && co_await vendor_->lacks(snapshot);
    co_return is_gone ? made : without_verdict(made);
  }

  Async<Result<>> create_from_image(const MachineSpec& spec) {
    const Artifact image = CO_TRY(co_await images_.find(spec.image_id));
    if (image.kind != Artifact::Kind::base || vendor_->base_to_capture().empty())
      co_return co_await machines_.create(spec, order_for(spec, image));

    const std::string guest = CO_TRY(co_await guests_.version());
    const std::string base = crypto::sha256_hex(vendor_->base_to_capture() + guest).substr(0, 24);
    for (bool is_first_try = true;; is_first_try = false) {
      const Artifact captured = CO_TRY(co_await captured_base(base, spec));
      const Result<> made = co_await machines_.create(spec, order_for(spec, captured));
      if (!is_first_try || !failed_with(made, Errc::not_found)) co_return made;
      const auto turn = co_await capturing_base_.lock();
      if ((co_await bases_.find(base)).value_or(Artifact{}) == captured)
        CO_TRY(co_await bases_.remove(base));
    }
  }

  // The first sandbox to need it lends its id to the machine, so a crash leaves no orphan.
  Async<Result<Artifact>> captured_base(const std::string& base, const MachineSpec& spec) {
    const auto turn = co_await capturing_base_.lock();
    if (const auto found = co_await bases_.find(base); !failed_with(found, Errc::not_found))
      co_return found;
    for (const std::string& earlier : CO_TRY(co_await bases_.list()))
      ignore(co_await bases_.remove(earlier));
    const MachineSpec blank{.id = spec.id, .guest_secret = spec.guest_secret, .user = "root"};
    CO_TRY(co_await machines_.create(blank, order_for(blank)));
    CO_TRY(co_await start_guest(blank, true));
    CO_TRY(co_await bases_.capture(base, blank.id));
    co_return co_await bases_.find(base);
  }

  Async<Result<>> change_network(const std::string& id, Machine& machine, bool is_open) {
    machine.is_open.reset();
    CO_TRY(co_await machines_.note(id, machine));
    CO_TRY(co_await vendor_->set_open(machine, is_open));
    machine.is_open = is_open;
    co_return Result<>{};
  }

  Async<Result<>> wake(const std::string& id, Machine& machine, Order order, bool is_open) {
    const Status status = CO_TRY(co_await vendor_->settle(machine, vendor_->remote().patience()));
    if (status.phase == Phase::gone) co_return lost(status);
    const Result<> started = co_await vendor_->start(machine, order);
    if (failed_with(started, Errc::not_found)) co_return lost({.word = "gone"});
    CO_TRY(started);
    machine.is_paused = false;
    if (machine.is_open == is_open) co_return Result<>{};
    co_return co_await change_network(id, machine, is_open);
  }

  // The guest itself answers the handshake. A vendor's port may take a moment after a wake.
  Async<bool> has_guest(Machine& machine) {
    for (Polling polling(vendor_->remote().patience() / 4);;) {
      if (co_await guests_.connect(machine)) co_return true;
      if (co_await guests_.has_ended(machine) || !co_await polling.again()) co_return false;
    }
  }

  Async<Result<>> put_to_sleep(std::string id, bool is_pause) {
    co_return co_await machines_.with(id, [&](Machine& machine) -> Async<Result<>> {
      // Its processes will go on before its network can be changed, whatever its grant is by then.
      if (can_.lifecycle.stop_keeps_processes && !can_.exposes_without_grant() &&
          machine.is_open != false)
        ignore(co_await change_network(id, machine, false));
      machine.is_paused = is_pause;
      CO_TRY(co_await machines_.note(id, machine));
      const Result<> stopped = co_await vendor_->stop(machine);
      if (failed_with(stopped, Errc::not_found)) co_return lost({.word = "gone"});
      if (!stopped) machine.is_paused = false;
      co_return stopped;
    });
  }

  std::unique_ptr<Vendor> vendor_;
  Capabilities can_;
  Guests guests_;
  Machines machines_;
  Artifacts snapshots_;
  Artifacts images_;
  Artifacts bases_;
  async::Mutex capturing_base_;
};

}  // namespace

std::unique_ptr<Provider> provider_for(const Context& context, std::unique_ptr<Vendor> vendor) {
  const std::string folder = format("{}/hosted/{}", context.home, vendor->choices().provider());
  return std::make_unique<HostedProvider>(folder, std::move(vendor));
}

}  // namespace berth::provider::hosted
