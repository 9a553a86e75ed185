#include "provider/docker/docker_provider.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "provider/docker/attachment.hpp"
#include "provider/docker/container.hpp"
#include "provider/docker/images.hpp"
#include "provider/docker/shortcut.hpp"
#include "provider/guest_socket.hpp"

namespace berth::provider {
namespace docker {
namespace {

using lifecycle::Presence;
using lifecycle::Sighting;

std::string container_path(const std::string& id, std::string_view action) {
  return format("/containers/{}/{}", container_name(id), action);
}

// Nothing unless the container has processes.
std::optional<Sighting> sighting_of(std::string_view status, const json::Value& labels) {
  if (status != "running" && status != "paused") return std::nullopt;
  return Sighting{status == "paused" ? Presence::paused : Presence::running,
                  parse_number<lifecycle::Time>(text_at(labels, {started_label})).value_or(0)};
}

std::optional<Sighting> sighting_of(const json::Value& container) {
  return sighting_of(text_at(container, {"State", "Status"}), at(container, {"Config", "Labels"}));
}

bool is_on(const json::Value& container, std::string_view network) {
  return !at(container, {"NetworkSettings", "Networks", network}).is_null();
}

Failure lost(const json::Value& container) {
  if (container.is_null()) return fail(Errc::machine_lost, "its container was removed");
  return fail(Errc::machine_lost, "its container ended with the status {}",
              number_at(container, {"State", "ExitCode"}));
}

class DockerProvider final : public Provider {
 public:
  explicit DockerProvider(const Context& context)
      : choices_(choices_in(context.options)),
        engine_(choices_.socket_path),
        images_(engine_, context.home) {}

  Async<Description> describe() override { co_return (co_await surveyed()).description; }

  Async<Result<bool>> create(const MachineSpec& machine, const std::string& /*snapshot*/) override {
    CO_TRY(co_await boot(machine, false));
    co_return false;
  }

  // In a new container, since the grant, the read-only folders and the guest may have changed.
  Async<Result<bool>> resume(const MachineSpec& machine) override {
    const auto volumes = CO_TRY(co_await volumes_labelled(machine.id));
    for (const std::string& name : volumes_of(machine)) {
      if (std::ranges::count(volumes, name) == 0) {
        co_return fail(Errc::machine_lost, "its volume {} was removed", name);
      }
    }
    CO_TRY(co_await boot(machine, true));
    co_return false;
  }

  Async<Result<Sighting>> probe(const std::string& id) override {
    if (const auto live = sighting_of(CO_TRY(co_await inspect(id)))) co_return *live;
    const auto volume = co_await engine_.get("/volumes/" + state_volume(id));
    if (failed_with(volume, Errc::not_found)) co_return Sighting{};
    CO_TRY(volume);
    co_return Sighting{Presence::stopped};
  }

  Async<Result<Inventory>> inventory() override {
    const std::string ours = filter("label", machine_label);
    const auto volumes = CO_TRY(co_await engine_.get("/volumes?" + ours));
    const auto containers = CO_TRY(co_await engine_.get("/containers/json?all=1&" + ours));
    Inventory inventory;
    for (const json::Value& volume : list_at(volumes, {"Volumes"})) {
      const std::string id = text_at(volume, {"Labels", machine_label});
      Sighting& sighting = inventory.machines[id];
      if (text_at(volume, {"Name"}) == state_volume(id)) sighting = {Presence::stopped};
    }
    for (const json::Value& container : list_at(containers)) {
      const json::Value& labels = at(container, {"Labels"});
      const std::string id = text_at(labels, {machine_label});
      // A Dockerfile can give its steps any label, but no name.
      if (std::ranges::count(list_at(container, {"Names"}),
                             json::Value("/" + container_name(id))) == 0)
        continue;
      Sighting& sighting = inventory.machines[id];
      sighting = sighting_of(text_at(container, {"State"}), labels).value_or(sighting);
    }
    co_return inventory;
  }

  // The engine takes a second to report on memory, and sizes only all of its volumes at once.
  Async<Result<Usage>> measure(const std::string& /*id*/, bool /*with_disk*/) override {
    co_return Usage{};
  }

  Async<Result<std::unique_ptr<ByteStream>>> connect(const std::string& id) override {
    auto attached = co_await Attachment::make(engine_, container_name(id));
    // Asked second: a container that ends after this ends the attachment too.
    const auto container = CO_TRY(co_await inspect(id));
    if (!sighting_of(container)) co_return lost(container);
    auto attachment = CO_TRY(std::move(attached));
    CO_TRY(co_await leave_networks_given_up(id, container));
    CO_TRY(co_await attachment->open(Seconds(10)));
    // Only now is the guest sure to be listening.
    if (choices_.takes_shortcut) {
      if (auto socket = take_shortcut(engine_, container, state_volume(id)))
        co_return stream_over(std::move(*socket));
    }
    co_return attachment;
  }

  // The container is kept, so that `docker volume prune` spares its volumes.
  Async<Result<>> stop(const std::string& id) override {
    const auto stopped = co_await engine_.call("POST", container_path(id, "stop?t=0"));
    if (!failed_with(stopped, Errc::not_found)) CO_TRY(stopped);
    co_return Result<>{};
  }

  Async<Result<>> destroy(const std::string& id) override {
    CO_TRY(co_await remove_container(engine_, container_name(id)));
    auto volumes = CO_TRY(co_await volumes_labelled(id));
    std::ranges::partition(volumes, [&](const auto& name) { return name == state_volume(id); });
    for (const std::string& name : volumes) {
      CO_TRY(busy_on_conflict(co_await engine_.remove("/volumes/" + name)));
    }
    co_return Result<>{};
  }

  Async<Result<>> pause(const std::string& id) override { return freeze(id, Presence::paused); }
  Async<Result<>> unpause(const std::string& id) override { return freeze(id, Presence::running); }

  Async<Result<>> set_open(const std::string& id, bool is_open) override {
    const auto container = CO_TRY(co_await inspect(id));
    if (!sighting_of(container)) co_return Result<>{};
    if (!is_open || !choices_.opens_by_bridge) co_return co_await leave(id, container, "bridge");
    if (is_on(container, "bridge")) co_return Result<>{};
    CO_TRY(co_await leave(id, container, "none"));  // It cannot be had with any other.
    co_return co_await tell_network("bridge", "connect", id);
  }

  Async<Result<>> import_image(const std::string& id,
                               std::span<const std::string> layers) override {
    return images_.import(id, layers);
  }
  Async<Result<FoundImage>> adopt_image(const std::string& id, const std::string& name) override {
    return images_.adopt(id, name);
  }
  Async<Result<FoundImage>> build_image(const ImageBuild& build, Workshop& workshop) override {
    const Facts facts = (co_await surveyed()).facts;
    co_return co_await images_.build(facts, build, workshop);
  }
  Async<Result<>> remove_image(const std::string& id) override { return images_.remove(id); }
  Async<Result<std::vector<std::string>>> list_images() override { return images_.list(); }

 private:
  // The engine may still be at work for a broker that was killed.
  template <typename T>
  static Result<T> busy_on_conflict(Result<T> result) {
    if (failed_with(result, Errc::conflict)) result.error().code = Errc::busy;
    return result;
  }

  Async<Survey> surveyed() {
    if (!survey_ || !survey_->description.available() || !engine_.is_known()) {
      survey_ = co_await survey(engine_, choices_);
    }
    co_return *survey_;
  }

  Async<Result<>> boot(const MachineSpec& machine, bool has_run) {
    const auto [description, facts] = co_await surveyed();
    CO_TRY(description.available());
    const Capabilities& can = description.capabilities;
    const Settings& settings = machine.settings;
    // The engine would drop them with no more than a warning.
    if ((settings.cpu_cores && !can.limits_cpu) || (settings.memory_mib && !can.limits_memory) ||
        (settings.max_processes && !can.limits_processes)) {
      co_return fail(Errc::unsupported,
                     "the sandbox was created with limits that Docker can no longer enforce; "
                     "`berth doctor` says how to get them back");
    }
    if (!choices_.network.empty()) CO_TRY(co_await check_internal(engine_, choices_.network));

    const std::string image = CO_TRY(co_await images_.bootable(machine.image_id));
    // Only now, since it keeps the volumes from being pruned.
    if (has_run) CO_TRY(co_await remove_container(engine_, container_name(machine.id)));
    CO_TRY(busy_on_conflict(
        co_await engine_.call("POST", "/containers/create?name=" + container_name(machine.id),
                              container_for(machine, image, choices_, facts))));
    CO_TRY(co_await engine_.call("POST", container_path(machine.id, "start")));
    if (machine.is_open && choices_.opens_by_bridge) CO_TRY(co_await set_open(machine.id, true));
    co_return Result<>{};
  }

  // Null if there is no container.
  Async<Result<json::Value>> inspect(const std::string& id) {
    auto container = co_await engine_.get(container_path(id, "json"));
    if (failed_with(container, Errc::not_found)) co_return json::Value();
    co_return container;
  }

  Async<Result<std::vector<std::string>>> volumes_labelled(const std::string& id) {
    const std::string query = filter("label", format("{}={}", machine_label, id));
    const auto listed = CO_TRY(co_await engine_.get("/volumes?" + query));
    std::vector<std::string> names;
    for (const auto& volume : list_at(listed, {"Volumes"}))
      names.push_back(text_at(volume, {"Name"}));
    co_return names;
  }

  // The engine refuses to do either twice.
  Async<Result<>> freeze(const std::string& id, Presence wanted) {
    const auto done = co_await engine_.call(
        "POST", container_path(id, wanted == Presence::paused ? "pause" : "unpause"));
    if (done) co_return Result<>{};
    const auto container = CO_TRY(co_await inspect(id));
    const auto now = sighting_of(container);
    if (!now) co_return lost(container);
    co_return now->presence == wanted ? Result<>{} : Failure(done.error());
  }

  Async<Result<>> leave(const std::string& id, const json::Value& container,
                        std::string_view network) {
    if (is_on(container, network)) co_return co_await tell_network(network, "disconnect", id);
    co_return Result<>{};
  }

  // An earlier broker may have chosen others, which this one's capabilities do not speak of.
  Async<Result<>> leave_networks_given_up(const std::string& id, const json::Value& container) {
    if (!choices_.opens_by_bridge) CO_TRY(co_await leave(id, container, "bridge"));
    const std::string first = text_at(container, {"Config", "Labels", network_label});
    if (first != choices_.network) CO_TRY(co_await leave(id, container, first));
    co_return Result<>{};
  }

  Async<Result<>> tell_network(std::string_view network, std::string_view action,
                               const std::string& id) {
    const json::Object body{{"Container", container_name(id)}};
    CO_TRY(co_await engine_.call("POST", format("/networks/{}/{}", network, action), body));
    co_return Result<>{};
  }

  Choices choices_;
  Engine engine_;
  Images images_;
  std::optional<Survey> survey_;
};

}  // namespace
}  // namespace docker

std::unique_ptr<Provider> make_docker(const Context& context) {
  return std::make_unique<docker::DockerProvider>(context);
}

}  // namespace berth::provider
