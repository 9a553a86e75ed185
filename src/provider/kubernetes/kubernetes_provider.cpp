#include "provider/kubernetes/kubernetes_provider.hpp"

#include "async/alarm.hpp"
#include "provider/kubernetes/canary.hpp"
#include "provider/kubernetes/images.hpp"
#include "provider/kubernetes/relay_stream.hpp"

namespace berth::provider {
namespace kubernetes {
namespace {

using enum Finding::Verdict;
using lifecycle::Presence;
using lifecycle::Sighting;
using Stage = Pod::Stage;

constexpr Milliseconds errand_patience = Seconds(10);
constexpr const char* exposure =
    "unenforced_policy is `accept`, so with no grant a sandbox may be able to reach other pods, "
    "the nodes, the cloud's metadata service and the internet";

Capabilities capabilities_of(const Choices& choices) {
  Result<> pushes;
  if (choices.registry.empty()) {
    pushes = fail(Errc::unsupported,
                  "the cluster's nodes get images from a registry, and none is named for berth to "
                  "push to; set providers.kubernetes.registry");
  }
  Capabilities can{
      .isolation = Isolation::namespaces,
      .is_remote = true,
      .egress_modes = {EgressMode::off, EgressMode::allow, EgressMode::open},
      .egress_path = EgressPath::proxy,
      .limits_cpu = true,
      .limits_memory = true,
      .reserves_memory = true,
      .usual{.cpu_cores = default_settings.cpu_cores, .memory_mib = default_settings.memory_mib},
      .images = true,
      .imports = pushes,
      .builds = pushes,
      .read_only_paths = choices.runtime_class.empty(),
      .pools = true,
      .lifecycle{.stop_keeps_files = false}};
  if (choices.accepts_unenforced_policy) can.exposures.emplace_back(exposure);
  return can;
}

// One that has ended is `stopped`, so that the broker destroys it.
Sighting sighting_of(const Pod& pod) {
  if (pod.runs()) return {Presence::running, pod.started_ms, !pod.is_ready};
  return {pod.stage == Stage::discarded ? Presence::none : Presence::stopped};
}

class KubernetesProvider final : public Provider {
 public:
  explicit KubernetesProvider(const Context& context)
      : cluster_(choices_in(context.options), context.home),
        images_(cluster_,
                Registry(*context.way_out, cluster_.choices.registry_auth_file,
                         context.home + "/imports"),
                *context.base, context.home),
        capabilities_(capabilities_of(cluster_.choices)) {
    cluster_.mirror.on_change = [this](const Pod& pod) { follow(pod); };
  }

  Async<Description> describe() override {
    Result<> reached = cluster_.choices.check_names_cluster();
    if (reached) reached = co_await cluster_.mirror.check();
    Description description{capabilities_};
    description.findings.push_back(reached ? Finding{"cluster", ok, cluster_.api.place()}
                                           : Finding{"cluster", failed, reached.error().message});
    if (cluster_.choices.accepts_unenforced_policy) description.notes.emplace_back(exposure);
    co_return description;
  }

  Async<Description> examine() override {
    Description description = co_await describe();
    if (description.available()) description.findings.push_back(co_await try_policy());
    co_return description;
  }

  Async<Result<>> check_walls(const MachineSpec& machine) override {
    if (cluster_.choices.accepts_unenforced_policy) co_return Result<>{};
    const ImageName image = CO_TRY(co_await images_.find(machine.image_id));
    co_return co_await canary_.check(cluster_.choices.base_image.empty() ? image : usual_image());
  }

  Async<Result<bool>> create(const MachineSpec& machine, const std::string& /*snapshot*/) override {
    const Choices& choices = cluster_.choices;
    const ImageName image = CO_TRY(co_await images_.find(machine.image_id));
    CO_TRY(co_await check_walls(machine));
    const GuestMaps guest = CO_TRY(co_await cluster_.shelf.stock());
    Pod pod = CO_TRY(co_await cluster_.submit(sandbox_pod(machine, image, guest, choices)));
    pod = CO_TRY(co_await cluster_.await(std::move(pod), Stage::running));
    guests_[machine.id] = {.uid = pod.uid};
    co_return false;
  }

  Async<Result<bool>> resume(const MachineSpec& /*machine*/) override {
    co_return fail(Errc::machine_lost, "a pod that has ended cannot be started again");
  }

  Async<Result<Sighting>> probe(const std::string& id) override {
    const auto pod = CO_TRY(co_await cluster_.fetch(pod_name(id)));
    if (pod && pod->stage == Stage::discarded) see_off_later(*pod);
    co_return pod ? sighting_of(*pod) : Sighting{};
  }

  Async<Result<Inventory>> inventory() override {
    CO_TRY(co_await cluster_.mirror.check());
    co_await cluster_.sweep();
    Inventory inventory;
    for (const auto& [name, pod] : cluster_.mirror.pods()) {
      if (!pod.machine.empty()) inventory.machines[pod.machine] = sighting_of(pod);
      follow(pod);
    }
    co_return inventory;
  }

  Async<Result<Usage>> measure(const std::string& /*id*/, bool /*with_disk*/) override {
    co_return Usage{};
  }

  Async<Result<std::unique_ptr<ByteStream>>> connect(const std::string& id) override {
    if (const auto known = guests_.find(id); known != guests_.end() && known->second.loss)
      co_return fail(Errc::machine_lost, "{}", *known->second.loss);
    // Unless it has only just started, it may have ended with the last connection.
    if (!guests_.contains(id) || !std::exchange(guests_[id].is_new, false)) {
      const auto pod = CO_TRY(co_await cluster_.fetch(pod_name(id)));
      if (!pod || !pod->runs())
        co_return fail(Errc::machine_lost, "{}", pod ? pod->why.message : "its pod was deleted");
      guests_[id] = {.uid = pod->uid, .is_new = false};
      follow(*pod);
    }
    const auto socket = CO_TRY(co_await exec_errand(cluster_.api, pod_name(id), "relay"));
    const auto guest = guests_.find(id);
    if (guest == guests_.end() || guest->second.loss)
      co_return fail(Errc::unavailable, "its pod has gone");
    guest->second.socket = socket;
    co_return std::make_unique<RelayStream>(socket);
  }

  Async<Result<>> stop(const std::string& id) override { return destroy(id); }

  // The guest ignores SIGTERM until it is told to leave, and the kubelet does not shorten the grace
  // of an eviction. The errand's end shows that the processes are gone, well before the pod is.
  Async<Result<>> destroy(const std::string& id) override {
    const std::string name = pod_name(id);
    const Pod* known = cluster_.mirror.find(name);
    std::shared_ptr<http::WebSocket> errand;
    if (known != nullptr && known->runs() && known->is_ready)
      errand = (co_await exec_errand(cluster_.api, name, "leave")).value_or(nullptr);
    CO_TRY(co_await cluster_.discard(name));
    guests_.erase(id);
    if (const Pod* pod = cluster_.mirror.find(name)) see_off_later(*pod);
    if (!errand) co_return Result<>{};
    const async::Alarm alarm(errand_patience, [&] { errand->abort(); });
    while (co_await errand->read()) {
    }
    co_return Result<>{};
  }

  Async<Result<>> import_image(const std::string& id,
                               std::span<const std::string> layers) override {
    return images_.import(id, layers);
  }
  Async<Result<FoundImage>> adopt_image(const std::string& id, const std::string& name) override {
    return images_.adopt(id, name);
  }
  Async<Result<FoundImage>> build_image(const ImageBuild& build, Workshop& workshop) override {
    return images_.build(build, workshop);
  }
  Async<Result<>> lend_image(const std::string& id) override { return images_.lend(id); }
  Async<Result<>> remove_image(const std::string& id) override { return images_.remove(id); }
  Async<Result<std::vector<std::string>>> list_images() override { return images_.list(); }

 private:
  // Of a machine that the broker takes to be running.
  struct Guest {
    std::string uid;
    bool is_new = true;
    std::weak_ptr<http::WebSocket> socket;
    std::optional<std::string> loss;  // Its first cause, which the pod's later states hide.
  };

  [[nodiscard]] ImageName usual_image() const { return images_.resolve(std::string(base_image)); }

  // A stream can outlast its pod, as it does when the node is lost.
  void follow(const Pod& pod) {
    const auto found = guests_.find(pod.machine);
    if (found == guests_.end() || found->second.uid != pod.uid) return;
    Guest& guest = found->second;
    if (pod.stage == Stage::leaving && on_eviction) on_eviction(pod.machine);
    if (pod.stage <= Stage::leaving) return;
    if (!guest.loss) guest.loss = pod.why.message;
    if (const auto socket = guest.socket.lock()) socket->abort();
  }

  void see_off_later(Pod pod) {
    pod.stage = Stage::discarded;
    async::spawn(see_off(std::move(pod)));
  }

  Async<> see_off(Pod pod) {
    if (const auto known = guests_.find(pod.machine);
        known != guests_.end() && known->second.uid == pod.uid)
      guests_.erase(known);
    ignore(co_await cluster_.see_off(std::move(pod)));
  }

  Async<Finding> try_policy() {
    constexpr const char* step = "network policy";
    if (cluster_.choices.accepts_unenforced_policy) co_return Finding{step, warning, exposure};
    const Result<> held = co_await canary_.check(usual_image());
    if (held) co_return Finding{step, ok, "a canary pod was cut off, and its control was not"};
    if (held.error().code == Errc::unsupported)
      co_return Finding{step, failed, held.error().message};
    co_return Finding{step, warning,
                      format("the canary did not run, and will before the first sandbox: {}",
                             held.error().message)};
  }

  Cluster cluster_;
  Canary canary_{cluster_};
  Images images_;
  Capabilities capabilities_;
  std::map<std::string, Guest> guests_;
};

}  // namespace
}  // namespace kubernetes

std::unique_ptr<Provider> make_kubernetes(const Context& context) {
  return std::make_unique<kubernetes::KubernetesProvider>(context);
}

}  // namespace berth::provider
