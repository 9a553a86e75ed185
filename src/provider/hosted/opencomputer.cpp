#include "base/encoding.hpp"
#include "base/text.hpp"
#include "provider/hosted/hosted_provider.hpp"
#include "provider/hosted/vendor.hpp"
#include "wire/websocket.hpp"

namespace berth::provider::hosted {
namespace {

using json::Object;

constexpr int seconds_to_hibernation = 120;  // Once the broker has let go.
constexpr const char* name_variable = "BERTH_MACHINE";
constexpr std::size_t max_names = 10'000;
constexpr Milliseconds clock_error = std::chrono::minutes(5);

Phase opencomputer_phase(std::string_view status) {
  if (status == "running") return Phase::running;
  if (status == "hibernated") return Phase::asleep;
  return status == "stopped" || status == "error" ? Phase::gone : Phase::changing;
}

class OpenComputer final : public Vendor {
 public:
  explicit OpenComputer(const Context& context)
      : Vendor(context, "opencomputer", "OpenComputer", "https://app.opencomputer.dev/api") {
    remote().credentials = {{"X-API-Key", choices().secret("api_key")}};
    if (!choices().text("anthropic_api_key").empty())
      variables_["ANTHROPIC_API_KEY"] = choices().secret("anthropic_api_key");
  }

  void declare(Capabilities& can) const override {
    can.egress_modes = {EgressMode::open};
    can.exposures.emplace_back("OpenComputer cannot block egress, so every sandbox has that grant");
    can.lifecycle.stop_keeps_processes = true;
    can.lifecycle.pauses = true;
    can.lifecycle.owns_idleness = true;
  }

  [[nodiscard]] StringMap variables() const override { return variables_; }
  [[nodiscard]] bool refuses_twins() const override { return false; }

  Async<Result<>> create(Machine& machine, const Order& order) override {
    const Artifact& origin = order.origin;
    Object body{{"timeout", seconds_to_hibernation},
                {"envs", Object{{name_variable, machine.name}}}};
    std::string path = "/sandboxes";
    if (origin.kind == Artifact::Kind::captured) {
      path += "/from-checkpoint/" + percent_encode(origin.id);
    } else {
      body["templateID"] = choices().text("template", "base");
      if (origin.kind == Artifact::Kind::named) body["snapshot"] = origin.id;
    }
    const auto sandbox = CO_TRY(co_await remote().ask(
        {.method = "POST", .target = path, .body = body, .is_repeatable = false, .is_slow = true}));
    machine.id = text_at(sandbox, {"sandboxID"});
    if (machine.id.empty()) co_return remote().puzzled("the sandbox's id");
    if (const std::string domain = text_at(sandbox, {"sandboxDomain"}); !domain.empty())
      machine.access["host"] = format("{}-p{}.{}", machine.id, wire::websocket_port, domain);
    // One from a checkpoint has lost its timeout.
    co_return co_await note_awake(machine);
  }

  // Listings have neither names nor labels, so each sandbox that could be the one is asked.
  Async<Result<bool>> find(Machine& machine, const std::set<std::string>& others) override {
    for (const json::Value listing = CO_TRY(co_await listed());
         const json::Value& sandbox : list_at(listing)) {
      Machine candidate{.id = text_at(sandbox, {"sandboxID"})};
      const auto started = parse_time(text_at(sandbox, {"startedAt"})).value_or(machine.asked_ms);
      const Milliseconds delay(started - machine.asked_ms);
      if (others.contains(candidate.id) ||
          opencomputer_phase(text_at(sandbox, {"status"})) == Phase::gone || delay < -clock_error ||
          delay > clock_error + remote().long_patience())
        continue;
      if (!names_.contains(candidate.id)) {
        const auto said = co_await run(candidate, format("echo \"${}\"", name_variable));
        if (!said) continue;
        if (names_.size() == max_names) names_.clear();
        names_[candidate.id] = trim(said->output).substr(0, 2 * machine.name.size());
      }
      if (names_[candidate.id] == machine.name) machine.id = candidate.id;
    }
    co_return !machine.id.empty();
  }

  Async<Result<std::vector<Listed>>> list() override {
    std::vector<Listed> found;
    for (const json::Value listing = CO_TRY(co_await listed());
         const json::Value& sandbox : list_at(listing)) {
      found.push_back({{.id = text_at(sandbox, {"sandboxID"})},
                       opencomputer_phase(text_at(sandbox, {"status"}))});
    }
    co_return found;
  }

  // Its index lags, so it may not yet know of a create or a wake.
  Async<Result<Status>> look(Machine& machine) override {
    const auto sandbox = co_await remote().get(path_of(machine));
    const bool is_listed = !failed_with(sandbox, Errc::not_found);
    const std::string status = is_listed ? text_at(CO_TRY(sandbox), {"status"}) : "not listed";
    const auto woke_ms = parse_number<std::int64_t>(machine.access["wokeMs"]).value_or(0);
    const bool has_just_woken = unix_time_ms() - woke_ms < remote().patience().count();
    if (has_just_woken && (!is_listed || opencomputer_phase(status) == Phase::asleep))
      co_return Status{Phase::running, status};
    co_return Status{is_listed ? opencomputer_phase(status) : Phase::gone, status};
  }

  // A command wakes it, and unlike `wake` succeeds if it is awake.
  Async<Result<>> start(Machine& machine, const Order& /*order*/) override {
    CO_TRY(co_await run(machine, "true"));
    co_return co_await note_awake(machine);
  }

  Async<Result<>> stop(Machine& machine) override {
    machine.access.erase("wokeMs");
    const Result<> asked = co_await remote().tell(
        {.method = "POST", .target = path_of(machine) + "/hibernate", .is_slow = true});
    if (!failed_with(asked, Errc::invalid_request)) co_return asked;
    for (Polling polling(remote().patience());
         CO_TRY(co_await look(machine)).phase == Phase::running;) {
      if (!co_await polling.again()) co_return asked;
    }
    co_return Result<>{};
  }

  Async<Result<>> keep_awake(const Machine& machine) override {
    return remote().tell(
        {"POST", path_of(machine) + "/timeout", Object{{"timeout", seconds_to_hibernation}}});
  }

  Async<Result<>> destroy(Machine& machine) override { return remote().remove(path_of(machine)); }

  // Not by the stream, which drops output.
  Async<Result<Ran>> run(Machine& machine, std::string script) override {
    const Object body{{"cmd", "sh"},
                      {"args", json::Array{"-c", script}},
                      {"timeout", std::chrono::ceil<Seconds>(remote().patience()).count()}};
    const auto begun =
        CO_TRY(co_await remote().ask({"POST", path_of(machine) + "/exec/run-async", body}));
    const std::string id = text_at(begun, {"execId"});
    if (id.empty()) co_return remote().puzzled("the command's id");
    for (Polling polling(2 * remote().patience()); co_await polling.again();) {
      const auto result = CO_TRY(
          co_await remote().get(format("{}/exec/{}/result", path_of(machine), percent_encode(id))));
      if (flag_at(result, {"running"})) continue;
      if (!at(result, {"exitCode"}).is_int64()) break;
      co_return Ran{number_at(result, {"exitCode"}),
                    text_at(result, {"stdout"}) + text_at(result, {"stderr"})};
    }
    co_return remote().puzzled("the end of a command");
  }

  Async<Result<>> upload(Machine& machine, std::string path, std::string bytes) override {
    return remote().tell({.method = "PUT",
                          .target = path_of(machine) + "/files" + query_of({{"path", path}}),
                          .headers = {{"Content-Type", "application/octet-stream"}},
                          .bytes = std::move(bytes)});
  }

  Async<Result<Entrance>> entrance(Machine& machine) override {
    CO_TRY(co_await close_ports(machine));
    std::string& host = machine.access["host"];
    if (host.empty()) {
      const Object body{{"port", wire::websocket_port}};
      host = text_at(CO_TRY(co_await remote().ask({"POST", path_of(machine) + "/preview", body})),
                     {"hostname"});
    }
    co_return Entrance{"https://" + host, {{"Authorization", "Bearer " + machine.access["token"]}}};
  }

  Async<Result<>> set_open(Machine& /*machine*/, bool is_open) override {
    co_return is_open ? Result<>{} : fail(Errc::unsupported, "OpenComputer cannot block egress");
  }

  Async<Result<>> capture(Machine& machine, Artifact& artifact) override {
    CO_TRY(co_await remote().tell({.method = "POST",
                                   .target = path_of(machine) + "/checkpoints",
                                   .body = Object{{"name", artifact.name}, {"kind", "disk_only"}},
                                   .is_repeatable = false}));
    if (CO_TRY(co_await recover(artifact))) co_return Result<>{};
    co_return remote().puzzled("the checkpoint that it was asked for");
  }

  Async<Result<bool>> recover(Artifact& artifact) override {
    for (Polling polling(remote().long_patience());;) {
      const auto all =
          co_await remote().ask({"GET", checkpoints_of(artifact), {}, Call::Answer::list});
      if (failed_with(all, Errc::not_found)) co_return false;
      std::string status;
      for (const json::Value listing = CO_TRY(all);
           const json::Value& checkpoint : list_at(listing)) {
        if (text_at(checkpoint, {"name"}) != artifact.name) continue;
        artifact.id = text_at(checkpoint, {"id"});
        status = text_at(checkpoint, {"status"});
      }
      if (artifact.id.empty() || status == "ready") co_return !artifact.id.empty();
      if (status == "failed" || !co_await polling.again())
        co_return fail(Errc::damaged, "OpenComputer has the checkpoint as {}", quote(status));
    }
  }

  Async<Result<>> remove(const Artifact& artifact) override {
    return remote().remove(format("{}/{}", checkpoints_of(artifact), percent_encode(artifact.id)));
  }

  Async<Result<>> adopt(Artifact& artifact) override {
    artifact.id = artifact.name;
    return remote().tell({"GET", "/snapshots/" + percent_encode(artifact.name)});
  }

 private:
  static std::string path_of(const Machine& machine) {
    return "/sandboxes/" + percent_encode(machine.id);
  }
  static std::string checkpoints_of(const Artifact& artifact) {
    return path_of({.id = artifact.source_id}) + "/checkpoints";
  }

  // Every port is public until the sandbox has a token for them.
  Async<Result<>> close_ports(Machine& machine) {
    if (!machine.access["token"].empty()) co_return Result<>{};
    const auto reply =
        CO_TRY(co_await remote().ask({"POST", path_of(machine) + "/preview/rotate"}));
    machine.access["token"] = text_at(reply, {"previewAuthToken"});
    co_return machine.access["token"].empty() ? remote().puzzled("a token for ports") : Result<>{};
  }

  Async<Result<>> note_awake(Machine& machine) {
    machine.access["wokeMs"] = std::to_string(unix_time_ms());
    return keep_awake(machine);
  }

  // The newest 200 alone. The broker looks for each of the rest itself.
  Async<Result<json::Value>> listed() {
    return remote().ask({"GET", "/sandboxes", {}, Call::Answer::list});
  }

  StringMap variables_;
  StringMap names_;  // What those that were asked have said, by id.
};

}  // namespace
}  // namespace berth::provider::hosted

namespace berth::provider {

std::unique_ptr<Provider> make_opencomputer(const Context& context) {
  return hosted::provider_for(context, std::make_unique<hosted::OpenComputer>(context));
}

}  // namespace berth::provider
