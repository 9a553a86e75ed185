#include "base/encoding.hpp"
#include "base/random.hpp"
#include "base/text.hpp"
#include "provider/hosted/hosted_provider.hpp"
#include "provider/hosted/vendor.hpp"
#include "wire/websocket.hpp"

namespace berth::provider::hosted {
namespace {

using json::Object;

constexpr int minutes_without_broker = 60;  // After which Daytona stops the sandbox by itself.

// A sandbox in `error` still has its disk, which is not for berth to give up.
Phase daytona_phase(std::string_view state) {
  if (state == "started") return Phase::running;
  if (state == "stopped" || state == "archived" || state == "paused" || state == "error")
    return Phase::asleep;
  const bool is_gone = state == "destroyed" || state == "build_failed";
  return is_gone ? Phase::gone : Phase::changing;
}

std::string state_with_reason(const json::Value& thing) {
  const std::string reason = text_at(thing, {"errorReason"});
  return text_at(thing, {"state"}) + (reason.empty() ? "" : ": " + reason);
}

Result<> with_network_advice(Result<> result) {
  if (failed_with(result, Errc::invalid_request) &&
      lower_case(result.error().message).contains("network")) {
    result.error().message +=
        ". On Daytona's tiers 1 and 2 the network cannot be changed; give the sandbox an `open` "
        "grant, or move to a higher tier";
  }
  return result;
}

class Daytona final : public Vendor {
 public:
  explicit Daytona(const Context& context)
      : Vendor(context, "daytona", "Daytona", "https://app.daytona.io/api") {
    remote().credentials = {{"Authorization", "Bearer " + choices().secret("api_key")},
                            {"X-Daytona-SDK-Version", "0.230.0"}};
  }

  void declare(Capabilities& can) const override {
    can.isolation = Isolation::namespaces;
    can.limits_lifetime = false;
    can.lifecycle.snapshot_stops_machine = true;
  }

  Async<Result<>> create(Machine& machine, const Order& order) override {
    Object body{{"name", machine.name},
                {"labels", labels()},
                {"autoStopInterval", minutes_without_broker},
                {"autoDeleteInterval", -1},
                {"ttlMinutes", 0}};
    if (!order.is_open) body["networkBlockAll"] = true;
    if (const std::string target = choices().text("target"); !target.empty())
      body["target"] = target;
    const bool is_base = order.origin.kind == Artifact::Kind::base;
    if (const auto snapshot = is_base ? choices().text("base_snapshot") : order.origin.id;
        !snapshot.empty()) {
      CO_TRY(co_await await_active(snapshot));
      body["snapshot"] = snapshot;
    }
    const auto sandbox = co_await remote().ask(
        {.method = "POST", .target = "/sandbox", .body = body, .is_repeatable = false});
    if (!sandbox) co_return with_network_advice(Failure(sandbox.error()));
    machine.id = text_at(*sandbox, {"id"});
    if (machine.id.empty()) co_return remote().puzzled("the sandbox's id");
    if (!order.is_open && at(*sandbox, {"networkBlockAll"}) == json::Value(false))
      co_return fail(Errc::unsupported, "Daytona did not block the sandbox's network when asked");
    co_return co_await await_phase(machine, Phase::running);
  }

  Async<Result<bool>> find(Machine& machine, const std::set<std::string>& /*others*/) override {
    const auto sandbox = co_await remote().get("/sandbox/" + machine.name);
    if (!failed_with(sandbox, Errc::not_found)) machine.id = text_at(CO_TRY(sandbox), {"id"});
    co_return !machine.id.empty();
  }

  Async<Result<std::vector<Listed>>> list() override {
    std::vector<Listed> found;
    CO_TRY(co_await for_each_page(remote(), [&](std::string cursor) -> Async<Result<std::string>> {
      const auto page = CO_TRY(co_await remote().get(
          "/sandbox" +
          query_of({{"labels", json::serialize(labels())}, {"limit", "200"}, {"cursor", cursor}})));
      for (const json::Value& sandbox : list_at(page, {"items"})) {
        if (const Phase phase = daytona_phase(text_at(sandbox, {"state"})); phase != Phase::gone)
          found.push_back({{text_at(sandbox, {"name"}), text_at(sandbox, {"id"})}, phase});
      }
      co_return text_at(page, {"nextCursor"});
    }));
    co_return found;
  }

  Async<Result<Status>> look(Machine& machine) override {
    const auto found = co_await remote().get(path_of(machine));
    if (failed_with(found, Errc::not_found)) co_return Status{Phase::gone, "gone"};
    const json::Value sandbox = CO_TRY(found);
    if (const std::string url = text_at(sandbox, {"toolboxProxyUrl"}); !url.empty())
      machine.access["toolbox"] = url;
    // Its state stays as it was until the work begins.
    const std::string state = text_at(sandbox, {"state"});
    const std::string wanted = text_at(sandbox, {"desiredState"});
    const bool is_due = (wanted == "stopped" && state == "started") ||
                        (wanted == "destroyed" && state != "destroyed") ||
                        (wanted == "started" && (state == "stopped" || state == "archived"));
    co_return Status{is_due ? Phase::changing : daytona_phase(state), state_with_reason(sandbox)};
  }

  Async<Result<>> start(Machine& machine, const Order& /*order*/) override {
    return bring_to(machine, Phase::running, "start");
  }
  Async<Result<>> stop(Machine& machine) override {
    return bring_to(machine, Phase::asleep, "stop");
  }
  Async<Result<>> keep_awake(const Machine& machine) override {
    return remote().tell({"POST", path_of(machine) + "/last-activity"});
  }

  Async<Result<>> destroy(Machine& machine) override {
    for (Polling polling(remote().patience());;) {
      const Result<> removed = co_await remote().remove(path_of(machine));
      if (removed) co_return co_await await_phase(machine, Phase::gone);
      if (CO_TRY(co_await look(machine)).phase == Phase::gone) co_return Result<>{};
      if (removed.error().code != Errc::conflict || !co_await polling.again()) co_return removed;
    }
  }

  Async<Result<Ran>> run(Machine& machine, std::string script) override {
    const auto seconds = std::chrono::ceil<Seconds>(remote().patience()).count();
    Call call = CO_TRY(co_await toolbox_call(machine, "/process/execute"));
    call.body = Object{{"command", "sh -c " + shell_word(script)}, {"timeout", seconds}};
    const json::Value ran = CO_TRY(co_await remote().ask(call));
    if (!at(ran, {"exitCode"}).is_int64()) co_return remote().puzzled("an exit code");
    co_return Ran{number_at(ran, {"exitCode"}), text_at(ran, {"result"})};
  }

  // By the route that Daytona's SDK takes.
  Async<Result<>> upload(Machine& machine, std::string path, std::string bytes) override {
    const std::string boundary = random_hex(16);
    const std::string part = format("--{}\r\nContent-Disposition: form-data; name=", boundary);
    Call call = CO_TRY(co_await toolbox_call(machine, "/files/bulk-upload"));
    call.headers.emplace_back("Content-Type", "multipart/form-data; boundary=" + boundary);
    call.bytes = format(
        "{0}\"files[0].path\"\r\n\r\n{1}\r\n{0}\"files[0].file\"; filename=\"file\"\r\n"
        "Content-Type: application/octet-stream\r\n\r\n{2}\r\n--{3}--\r\n",
        part, path, bytes, boundary);
    co_return co_await remote().tell(std::move(call));
  }

  // Asked for each time, since the token changes with each start.
  Async<Result<Entrance>> entrance(Machine& machine) override {
    const auto preview = CO_TRY(co_await remote().get(
        format("{}/ports/{}/preview-url", path_of(machine), wire::websocket_port)));
    co_return Entrance{text_at(preview, {"url"}),
                       {{"X-Daytona-Preview-Token", text_at(preview, {"token"})},
                        {"X-Daytona-Skip-Preview-Warning", "true"}}};
  }

  Async<Result<>> set_open(Machine& machine, bool is_open) override {
    co_return with_network_advice(co_await remote().tell(
        {"POST", path_of(machine) + "/network-settings", Object{{"networkBlockAll", !is_open}}}));
  }

  Async<Result<>> capture(Machine& machine, Artifact& artifact) override {
    CO_TRY(co_await stop(machine));
    CO_TRY(co_await remote().tell({.method = "POST",
                                   .target = path_of(machine) + "/snapshot",
                                   .body = Object{{"name", artifact.name}},
                                   .is_repeatable = false}));
    if (CO_TRY(co_await recover(artifact))) co_return Result<>{};
    co_return remote().puzzled("the snapshot that it was asked for");
  }

  // The snapshot may not be listed until its sandbox is done with it.
  Async<Result<bool>> recover(Artifact& artifact) override {
    Machine source{artifact.source_name, artifact.source_id};
    CO_TRY(co_await settle(source, remote().long_patience()));
    const auto snapshot = co_await remote().get(snapshot_path(artifact.name));
    if (failed_with(snapshot, Errc::not_found)) co_return false;
    artifact.id = text_at(CO_TRY(snapshot), {"id"});
    CO_TRY(co_await await_active(artifact.id));
    co_return true;
  }

  Async<Result<>> remove(const Artifact& artifact) override {
    return remote().remove(snapshot_path(artifact.id));
  }

  Async<Result<>> adopt(Artifact& artifact) override {
    artifact.id = text_at(CO_TRY(co_await remote().get(snapshot_path(artifact.name))), {"id"});
    co_return Result<>{};
  }

 private:
  static Object labels() { return {{"managed-by", "berth"}}; }
  static std::string path_of(const Machine& machine) {
    return "/sandbox/" + percent_encode(machine.id);
  }
  static std::string snapshot_path(std::string_view name) {
    return "/snapshots/" + percent_encode(name);
  }

  Async<Result<>> await_phase(Machine& machine, Phase wanted) {
    const Status status = CO_TRY(co_await settle(machine, remote().long_patience()));
    if (status.phase == wanted) co_return Result<>{};
    co_return fail(Errc::unavailable, "Daytona has the machine {} as {}", machine.name,
                   quote(status.word));
  }

  // It refuses to do either twice.
  Async<Result<>> bring_to(Machine& machine, Phase wanted, std::string action) {
    const Status before = CO_TRY(co_await settle(machine, remote().patience()));
    if (before.phase == Phase::gone) co_return fail(Errc::not_found, "Daytona no longer has it");
    if (before.phase == wanted) co_return Result<>{};
    const Result<> asked =
        co_await remote().tell({"POST", format("{}/{}", path_of(machine), action)});
    const Result<> done = co_await await_phase(machine, wanted);
    co_return done || asked ? done : asked;
  }

  // One that has not been used for two weeks must be activated.
  Async<Result<>> await_active(std::string name) {
    for (Polling polling(remote().long_patience());;) {
      const json::Value snapshot = CO_TRY(co_await remote().get(snapshot_path(name)));
      const std::string state = text_at(snapshot, {"state"});
      if (state == "active") co_return Result<>{};
      if (state == "inactive")
        CO_TRY(co_await remote().tell(
            {"POST", snapshot_path(text_at(snapshot, {"id"})) + "/activate"}));
      const bool is_lost = state == "error" || state == "build_failed" || state == "removing";
      if (!is_lost && co_await polling.again()) continue;
      co_return fail(is_lost ? Errc::not_found : Errc::timeout, "Daytona has the snapshot {} as {}",
                     quote(name), quote(state_with_reason(snapshot)));
    }
  }

  Async<Result<Call>> toolbox_call(Machine& machine, std::string path) {
    std::string& url = machine.access["toolbox"];
    if (url.empty())
      url =
          text_at(CO_TRY(co_await remote().get(path_of(machine) + "/toolbox-proxy-url")), {"url"});
    co_return Call{
        .method = "POST",
        .target = format("{}{}{}{}", url, url.ends_with('/') ? "" : "/", machine.id, path),
        .headers = remote().credentials};
  }
};

}  // namespace
}  // namespace berth::provider::hosted

namespace berth::provider {

std::unique_ptr<Provider> make_daytona(const Context& context) {
  return hosted::provider_for(context, std::make_unique<hosted::Daytona>(context));
}

}  // namespace berth::provider
