#include <cmath>

#include "base/random.hpp"
#include "base/text.hpp"
#include "provider/hosted/hosted_provider.hpp"
#include "provider/hosted/modal_client.hpp"
#include "provider/hosted/modal_images.hpp"
#include "provider/hosted/vendor.hpp"
#include "wire/websocket.hpp"

namespace berth::provider::hosted {
namespace {

constexpr int unfinished = 0;
constexpr int success = 1;
constexpr Settings least{.cpu_cores = 0.25, .memory_mib = 128};
constexpr Milliseconds longest_build = std::chrono::minutes(30);

modal::Id id_of(const std::string& id) {
  modal::Id message;
  message.set_id(id);
  return message;
}

modal::Wait wait_for(const std::string& id, Milliseconds timeout) {
  modal::Wait wait;
  wait.set_id(id);
  wait.set_timeout_secs(static_cast<float>(timeout.count()) / 1000);
  return wait;
}

// Only a network that began as an allowlist can be changed, and a blocked one may have no ports.
modal::Network network_for(bool is_open) {
  modal::Network network;
  network.set_access(3);
  if (!is_open) return network;
  network.add_cidrs("0.0.0.0/0");
  network.add_domains("*");
  return network;
}

// A request alone is no cap. One of Modal's cores is two of berth's, which are threads.
modal::CreateRequest::Resources resources_for(const Settings& settings) {
  const auto milli_cpu = static_cast<std::uint32_t>(
      std::lround(500 * std::max(settings.cpu_cores, least.cpu_cores).value_or(0)));
  const auto at_least = [](std::optional<std::int64_t> memory) {
    return static_cast<std::uint32_t>(std::max(memory, least.memory_mib).value_or(0));
  };
  modal::CreateRequest::Resources resources;
  resources.set_milli_cpu(milli_cpu);
  resources.set_milli_cpu_max(milli_cpu);
  resources.set_memory_mb(
      at_least(settings.memory_reserved_mib ? settings.memory_reserved_mib : settings.memory_mib));
  resources.set_memory_mb_max(at_least(settings.memory_mib));
  return resources;
}

void note_tunnels(Machine& machine, const google::protobuf::RepeatedPtrField<modal::Tunnel>& all) {
  for (const modal::Tunnel& tunnel : all)
    machine.access["url"] = format("https://{}:{}", tunnel.host(), tunnel.port());
}

class Modal final : public Vendor {
 public:
  explicit Modal(const Context& context)
      : Vendor(context, "modal", "Modal", "https://api.modal.com"), client_(remote(), choices()) {}

  void declare(Capabilities& can) const override {
    can.isolation = Isolation::namespaces;
    can.offers_vms = can.limits_cpu = can.limits_memory = can.reserves_memory = true;
    can.usual = {default_settings.cpu_cores, default_settings.memory_mib};
    can.least = least;
    can.lifecycle.saved_state = lifecycle::SavedState::snapshot;
    can.lifecycle.stop_keeps_files = false;
    can.lifecycle.max_lifetime = Milliseconds(std::chrono::hours(24)).count();
  }

  Async<Result<>> create(Machine& machine, const Order& order) override {
    modal::CreateRequest request;
    request.set_app_id(CO_TRY(co_await app()));
    auto& sandbox = *request.mutable_sandbox();
    sandbox.set_name(machine.name);
    sandbox.set_image_id(CO_TRY(co_await image_for(order.origin)));
    sandbox.set_runtime(order.wants_vm ? "vm" : "gvisor");
    sandbox.set_timeout_secs(
        static_cast<std::uint32_t>(std::chrono::ceil<Seconds>(order.lifetime).count()));
    sandbox.mutable_open_ports()->add_ports()->set_number(wire::websocket_port);
    *sandbox.mutable_resources() = resources_for(order.settings);
    *sandbox.mutable_network() = network_for(order.is_open);

    const auto made =
        co_await client_.control<modal::CreateReply>("SandboxCreateV2", request, machine.name);
    // A retry, whose key Modal had forgotten.
    if (failed_with(made, Errc::conflict) && CO_TRY(co_await find(machine, {})))
      co_return Result<>{};
    if (!made) app_id_.clear();  // The app may have been stopped.
    const modal::CreateReply reply = CO_TRY(made);
    if (reply.id().empty()) co_return remote().puzzled("the sandbox's id");
    machine.id = reply.id();
    machine.access = {
        {"task", reply.task_id()}, {"jwt", reply.router().jwt()}, {"router", reply.router().url()}};
    note_tunnels(machine, reply.tunnels());
    co_return Result<>{};
  }

  Async<Result<bool>> find(Machine& machine, const std::set<std::string>& /*others*/) override {
    modal::NameRequest request;
    request.set_name(machine.name);
    request.set_environment(choices().text("environment"));
    request.set_app(app_name());
    const auto found = co_await client_.control<modal::Id>("SandboxGetFromNameV2", request);
    if (!failed_with(found, Errc::not_found)) machine.id = CO_TRY(found).id();
    co_return !machine.id.empty();
  }

  Async<Result<std::vector<Listed>>> list() override {
    modal::ListRequest request;
    request.set_app_id(CO_TRY(co_await app()));
    std::vector<Listed> found;
    CO_TRY(
        co_await for_each_page(remote(), [&](std::string /*cursor*/) -> Async<Result<std::string>> {
          const auto page =
              CO_TRY(co_await client_.control<modal::ListReply>("SandboxListV2", request));
          for (const auto& sandbox : page.sandboxes()) {
            found.push_back({{sandbox.name(), sandbox.id()}, Phase::running});
            request.set_before(sandbox.created_at());
          }
          co_return page.sandboxes().empty() ? "" : found.back().machine.id;
        }));
    co_return found;
  }

  Async<Result<Status>> look(Machine& machine) override {
    const auto seen =
        co_await client_.control<modal::Progress>("SandboxWaitV2", wait_for(machine.id, {}));
    if (failed_with(seen, Errc::not_found)) co_return Status{Phase::gone, "gone"};
    const modal::Outcome outcome = CO_TRY(seen).outcome();
    if (outcome.status() == unfinished) co_return Status{Phase::running, "running"};
    co_return Status{Phase::gone, format("ended, with the status {}", outcome.status())};
  }

  Async<Result<>> destroy(Machine& machine) override {
    CO_TRY(co_await tell_unless_gone("SandboxTerminateV2", machine.id));
    for (Polling polling(remote().patience());
         CO_TRY(co_await look(machine)).phase != Phase::gone;) {
      if (!co_await polling.again()) co_return fail(Errc::unavailable, "Modal is slow to end it");
    }
    co_return Result<>{};
  }

  Async<Result<Ran>> run(Machine& machine, std::string script) override {
    return execute(machine, std::move(script), "");
  }

  Async<Result<>> upload(Machine& machine, std::string path, std::string bytes) override {
    const Ran ran =
        CO_TRY(co_await execute(machine, "cat > " + shell_word(path), std::move(bytes)));
    if (ran.status == 0) co_return Result<>{};
    co_return fail(Errc::unsupported, "cannot write {} on Modal: {}", path, quote(ran.output));
  }

  Async<Result<Entrance>> entrance(Machine& machine) override {
    if (!machine.access.contains("url")) {
      const auto wait = wait_for(machine.id, remote().patience() / 2);
      note_tunnels(
          machine,
          CO_TRY(co_await client_.control<modal::Tunnels>("SandboxGetTunnelsV2", wait)).tunnels());
    }
    if (!machine.access.contains("url")) co_return remote().puzzled("the guest's port");
    co_return Entrance{machine.access["url"]};
  }

  Async<Result<>> set_open(Machine& machine, bool is_open) override {
    modal::NetworkRequest request;
    request.set_task_id(CO_TRY(co_await task_of(machine)));
    *request.mutable_network() = network_for(is_open);
    CO_TRY(co_await client_.stream(machine, "TaskSetNetworkAccess", request));
    co_return Result<>{};
  }

  Async<Result<>> capture(Machine& machine, Artifact& artifact) override {
    modal::SnapshotRequest request;
    request.set_task_id(CO_TRY(co_await task_of(machine)));
    request.set_snapshot_id(uuid_from(artifact.name));
    request.set_ttl_seconds(-1);
    artifact.id =
        CO_TRY(co_await client_.route<modal::Id>(machine, "TaskSnapshotFilesystem", request)).id();
    co_return Result<>{};
  }

  // Nothing lists them, but to capture it again gives the same one.
  Async<Result<bool>> recover(Artifact& artifact) override {
    Machine source{artifact.source_name, artifact.source_id};
    if (CO_TRY(co_await look(source)).phase == Phase::gone) co_return false;
    CO_TRY(co_await capture(source, artifact));
    co_return true;
  }

  Async<bool> lacks(const Artifact& artifact) override {
    const auto found = co_await client_.control<modal::Id>("ImageFromId", id_of(artifact.id));
    co_return failed_with(found, Errc::not_found) || failed_with(found, Errc::damaged);
  }

  Async<Result<>> remove(const Artifact& artifact) override {
    return tell_unless_gone("ImageDelete", artifact.id);
  }

  Async<Result<>> adopt(Artifact& artifact) override {
    auto built = co_await image_for(artifact);
    if (failed_with(built, Errc::build_failed)) built.error().code = Errc::not_found;
    artifact.id = CO_TRY(built);
    co_return Result<>{};
  }

 private:
  [[nodiscard]] std::string app_name() const { return choices().text("app", "berth"); }

  Async<Result<>> tell_unless_gone(std::string method, std::string id) {
    const auto told = co_await client_.control<modal::Nothing>(std::move(method), id_of(id));
    if (!failed_with(told, Errc::not_found) && !failed_with(told, Errc::damaged)) CO_TRY(told);
    co_return Result<>{};
  }

  Async<Result<std::string>> app() {
    if (!app_id_.empty()) co_return app_id_;
    modal::AppRequest request;
    request.set_name(app_name());
    request.set_environment(choices().text("environment"));
    request.set_creation(1);  // If it is missing.
    const std::string id =
        CO_TRY(co_await client_.control<modal::Id>("AppGetOrCreate", request)).id();
    if (id.empty()) co_return remote().puzzled("the app's id");
    co_return app_id_ = id;
  }

  // Modal keeps what it has built, so this is slow only the first time.
  Async<Result<std::string>> image_for(const Artifact& origin) {
    if (origin.kind == Artifact::Kind::captured) co_return origin.id;
    const bool is_base = origin.kind == Artifact::Kind::base;
    const std::string name = is_base ? choices().text("base_image", base_image) : origin.name;
    if (builder_version_.empty()) {
      const auto environment = CO_TRY(co_await client_.control<modal::Environment>(
          "EnvironmentGetOrCreate", id_of(choices().text("environment"))));
      builder_version_ = environment.metadata().builder_version().id();
    }
    modal::ImageRequest request;
    request.set_app_id(CO_TRY(co_await app()));
    request.set_builder_version(builder_version_);
    for (const std::string& line : dockerfile_for(name))
      request.mutable_image()->add_dockerfile_commands(line);
    const auto image =
        CO_TRY(co_await client_.control<modal::ImageReply>("ImageGetOrCreate", request));
    if (image.id().empty()) co_return remote().puzzled("the image's id");

    modal::Outcome outcome = image.outcome();
    modal::Wait wait = wait_for(image.id(), remote().patience() / 2);
    for (Polling polling(longest_build);
         outcome.status() == unfinished && co_await polling.again();) {
      const auto progress =
          CO_TRY(co_await client_.control<modal::Progress>("ImageJoinStreaming", wait));
      outcome = progress.outcome();
      if (!progress.entry_id().empty()) wait.set_last_entry_id(progress.entry_id());
    }
    if (outcome.status() == success) co_return image.id();
    co_return fail(
        Errc::build_failed, "Modal could not build the image {}: {}", quote(name),
        outcome.status() == unfinished ? "it took too long" : quote(outcome.exception()));
  }

  Async<Result<std::string>> task_of(Machine& machine) {
    std::string& id = machine.access["task"];
    for (Polling polling(remote().long_patience()); id.empty() && co_await polling.again();) {
      const auto task =
          CO_TRY(co_await client_.control<modal::Task>("SandboxGetTaskIdV2", id_of(machine.id)));
      id = task.id();
      if (id.empty() && task.outcome().status() != unfinished) {
        co_return fail(Errc::unavailable, "Modal ended the sandbox before it started: {}",
                       quote(task.outcome().exception()));
      }
    }
    if (id.empty()) co_return remote().puzzled("the sandbox's task");
    co_return id;
  }

  // Each of these calls is safe to repeat, by the command's id and the offsets.
  Async<Result<Ran>> execute(Machine& machine, std::string script, std::string input) {
    modal::ExecRequest start;
    start.set_task_id(CO_TRY(co_await task_of(machine)));
    start.set_exec_id(uuid_from(random_hex(16)));
    for (const char* word : {"sh", "-c", script.c_str()}) start.add_argv(word);
    start.set_stdout_config(1);  // A pipe,
    start.set_stderr_config(2);  // and the same one.
    CO_TRY(co_await client_.stream(machine, "TaskExecStart", start));

    modal::Exec exec;
    exec.set_task_id(start.task_id());
    exec.set_exec_id(start.exec_id());
    for (std::size_t offset = 0; offset < input.size(); offset += mib) {
      modal::Exec write = exec;
      write.set_offset(offset);
      write.set_data(input.substr(offset, mib));
      write.set_eof(offset + mib >= input.size());
      CO_TRY(co_await client_.stream(machine, "TaskExecStdinWrite", write));
    }
    Ran ran;
    for (const std::string& message :
         CO_TRY(co_await client_.stream(machine, "TaskExecStdioRead", exec))) {
      if (modal::Output output; output.ParseFromString(message)) ran.output += output.data();
    }
    const auto exit = CO_TRY(co_await client_.route<modal::Exit>(machine, "TaskExecWait", exec));
    if (!exit.has_code() && !exit.has_signal()) co_return remote().puzzled("the end of a command");
    ran.status = exit.has_code() ? exit.code() : 128 + exit.signal();
    co_return ran;
  }

  ModalClient client_;
  std::string app_id_;
  std::string builder_version_;
};

}  // namespace
}  // namespace berth::provider::hosted

namespace berth::provider {

std::unique_ptr<Provider> make_modal(const Context& context) {
  return hosted::provider_for(context, std::make_unique<hosted::Modal>(context));
}

}  // namespace berth::provider
