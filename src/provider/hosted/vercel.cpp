#include <bit>
#include <cmath>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "provider/hosted/gzipped_tar.hpp"
#include "provider/hosted/hosted_provider.hpp"
#include "provider/hosted/vendor.hpp"
#include "wire/websocket.hpp"

// To Vercel a machine is a sandbox with one session. Its name is the sandbox's, and its id the
// session's.
namespace berth::provider::hosted {
namespace {

using json::Object;

constexpr std::int64_t mib_per_vcpu = 2048;

// A sandbox that is not persistent has nothing once it has stopped.
Phase vercel_phase(std::string_view status) {
  if (status == "running") return Phase::running;
  const bool is_gone = status == "stopped" || status == "failed" || status == "aborted";
  return is_gone ? Phase::gone : Phase::changing;
}

// Memory comes with the processors, so either setting is a minimum.
std::optional<unsigned> vcpus_for(const Settings& settings) {
  if (!settings.cpu_cores && !settings.memory_mib) return std::nullopt;
  const double for_memory = static_cast<double>(settings.memory_mib.value_or(0)) / mib_per_vcpu;
  return std::bit_ceil(
      static_cast<unsigned>(std::ceil(std::max(settings.cpu_cores.value_or(0), for_memory))));
}

Object policy_for(bool is_open) {
  return {{"mode", is_open ? "allow-all" : "deny-all"}};
}

class Vercel final : public Vendor {
 public:
  explicit Vercel(const Context& context)
      : Vendor(context, "vercel", "Vercel", "https://api.vercel.com") {
    remote().credentials = {{"Authorization", "Bearer " + choices().secret("token")}};
    team_ = choices().required("team_id");
    project_ = choices().required("project_id");
  }

  void declare(Capabilities& can) const override {
    const int vcpus = parse_number<int>(choices().text("max_vcpus")).value_or(8);
    can.limits_cpu = can.limits_memory = true;
    can.least = {.cpu_cores = 1, .memory_mib = mib_per_vcpu};
    can.most = {.cpu_cores = vcpus, .memory_mib = vcpus * mib_per_vcpu};
    can.size_for = [](const Settings& asked) {
      const unsigned count = vcpus_for(asked).value_or(2);
      return Settings{count, count * mib_per_vcpu};
    };
    can.lifecycle.saved_state = lifecycle::SavedState::snapshot;
    can.lifecycle.stop_keeps_files = false;
    can.lifecycle.snapshot_stops_machine = true;
    can.lifecycle.max_lifetime = choices().period("max_lifetime", std::chrono::minutes(45)).count();
  }

  [[nodiscard]] std::string base_to_capture() const override {
    return format("{} {} {}", team_, project_, choices().text("base_image"));
  }

  Async<Result<>> create(Machine& machine, const Order& order) override {
    Object body{{"projectId", project_},
                {"name", machine.name},
                {"timeout", order.lifetime.count()},
                {"ports", json::Array{wire::websocket_port}},
                {"persistent", false},
                {"networkPolicy", policy_for(order.is_open)}};
    if (const auto vcpus = vcpus_for(order.settings)) body["resources"] = Object{{"vcpus", *vcpus}};
    const Artifact& origin = order.origin;
    const std::string image = origin.id.empty() ? choices().text("base_image") : origin.id;
    if (origin.kind == Artifact::Kind::captured) {
      body["source"] = Object{{"type", "snapshot"}, {"snapshotId", origin.id}};
    } else if (!image.empty()) {
      body["image"] = image;
    }
    auto made = co_await remote().ask({.method = "POST",
                                       .target = "/v3/sandboxes" + query_of({{"teamId", team_}}),
                                       .body = body,
                                       .is_repeatable = false});
    if (failed_with(made, Errc::invalid_request))
      made.error().message += ". providers.vercel.max_lifetime and max_vcpus must fit the plan";
    co_return note(machine, CO_TRY(made));
  }

  Async<Result<bool>> find(Machine& machine, const std::set<std::string>& /*others*/) override {
    const auto found = co_await remote().get(sandbox_path(machine));
    if (failed_with(found, Errc::not_found)) co_return false;
    CO_TRY(note(machine, CO_TRY(found)));
    co_return true;
  }

  Async<Result<std::vector<Listed>>> list() override {
    std::vector<Listed> found;
    CO_TRY(co_await for_each_page(remote(), [&](std::string cursor) -> Async<Result<std::string>> {
      const auto page =
          CO_TRY(co_await remote().get("/v2/sandboxes" + query_of({{"teamId", team_},
                                                                   {"project", project_},
                                                                   {"sortBy", "name"},
                                                                   {"namePrefix", name_prefix},
                                                                   {"cursor", cursor}})));
      for (const json::Value& sandbox : list_at(page, {"sandboxes"})) {
        found.push_back({{text_at(sandbox, {"name"}), text_at(sandbox, {"currentSessionId"})},
                         vercel_phase(text_at(sandbox, {"status"}))});
      }
      co_return text_at(page, {"pagination", "next"});
    }));
    co_return found;
  }

  Async<Result<Status>> look(Machine& machine) override {
    const auto found = co_await remote().get(session_path(machine));
    if (failed_with(found, Errc::not_found)) co_return Status{Phase::gone, "gone"};
    const std::string status = text_at(CO_TRY(found), {"session", "status"});
    co_return Status{vercel_phase(status), status};
  }

  // Its snapshots stay.
  Async<Result<>> destroy(Machine& machine) override {
    for (Polling polling(remote().patience());;) {
      const Result<> removed = co_await remote().remove(sandbox_path(machine));
      if (!failed_with(removed, Errc::conflict) || !co_await polling.again()) co_return removed;
    }
  }

  // The lines are JSON: the command, its output, and the command again with its exit code.
  Async<Result<Ran>> run(Machine& machine, std::string script) override {
    const Object body{{"command", "sh"}, {"args", json::Array{"-c", script}},
                      {"env", Object{}}, {"sudo", false},
                      {"wait", true},    {"logs", true}};
    const Reply reply =
        CO_TRY(co_await remote().send({"POST", session_path(machine, "/cmd"), body}));
    std::string output;
    for (const std::string_view text : split(reply.body, '\n')) {
      const json::Value line = json::parse(text).value_or(nullptr);
      output += text_at(line, {"data"});
      if (const auto* status = at(line, {"command", "exitCode"}).if_int64())
        co_return Ran{*status, output};
    }
    co_return remote().puzzled("the end of a command");
  }

  Async<Result<>> upload(Machine& machine, std::string path, std::string bytes) override {
    std::string packed = CO_TRY(co_await async::offload(
        async::Lane::blocking, [&] { return gzipped_tar(path.substr(1), bytes); }));
    co_return co_await remote().tell(
        {.method = "POST",
         .target = session_path(machine, "/fs/write"),
         .headers = {{"Content-Type", "application/gzip"}, {"x-cwd", "/"}},
         .bytes = std::move(packed)});
  }

  Async<Result<Entrance>> entrance(Machine& machine) override {
    if (machine.access["url"].empty())
      CO_TRY(note(machine, CO_TRY(co_await remote().get(session_path(machine)))));
    co_return Entrance{machine.access["url"]};
  }

  Async<Result<>> set_open(Machine& machine, bool is_open) override {
    return remote().tell({"POST", session_path(machine, "/network-policy"), policy_for(is_open)});
  }

  Async<Result<>> capture(Machine& machine, Artifact& artifact) override {
    const auto taken = CO_TRY(co_await remote().ask({.method = "POST",
                                                     .target = session_path(machine, "/snapshot"),
                                                     .body = Object{{"expiration", 0}},
                                                     .is_repeatable = false,
                                                     .is_slow = true}));
    if (text_at(taken, {"snapshot", "status"}) == "failed")
      co_return fail(Errc::damaged, "Vercel failed to take the snapshot");
    artifact.id = text_at(taken, {"snapshot", "id"});
    ignore(co_await settle(machine, remote().long_patience()));
    co_return Result<>{};
  }

  // A session has one at most, since that ends it.
  Async<Result<bool>> recover(Artifact& artifact) override {
    Machine source{artifact.source_name, artifact.source_id};
    CO_TRY(co_await settle(source, remote().long_patience()));
    const auto page = co_await remote().get(
        "/v2/sandboxes/snapshots" +
        query_of({{"teamId", team_}, {"project", project_}, {"name", source.name}}));
    if (failed_with(page, Errc::not_found)) co_return false;
    for (const json::Value listing = CO_TRY(page);
         const json::Value& snapshot : list_at(listing, {"snapshots"})) {
      if (text_at(snapshot, {"sourceSessionId"}) == source.id &&
          text_at(snapshot, {"status"}) == "created")
        artifact.id = text_at(snapshot, {"id"});
    }
    co_return !artifact.id.empty();
  }

  Async<Result<>> remove(const Artifact& artifact) override {
    return remote().remove(snapshot_path(artifact));
  }

  Async<bool> lacks(const Artifact& artifact) override {
    const auto found = co_await remote().get(snapshot_path(artifact));
    co_return found ? text_at(*found, {"snapshot", "status"}) != "created"
                    : found.error().code == Errc::not_found;
  }

  // No call looks one up, so only a start can tell.
  Async<Result<>> adopt(Artifact& artifact) override {
    artifact.id = artifact.name;
    if (artifact.name.contains('/')) co_return Result<>{};
    co_return fail(Errc::not_found, "one in Vercel's registry is named TEAM/PROJECT/REPOSITORY");
  }

 private:
  [[nodiscard]] std::string sandbox_path(const Machine& machine) const {
    return format("/v2/sandboxes/{}{}", percent_encode(machine.name),
                  query_of({{"teamId", team_}, {"projectId", project_}}));
  }

  [[nodiscard]] std::string snapshot_path(const Artifact& artifact) const {
    return format("/v2/sandboxes/snapshots/{}{}", percent_encode(artifact.id),
                  query_of({{"teamId", team_}}));
  }

  [[nodiscard]] std::string session_path(const Machine& machine, std::string_view rest = "") const {
    return format("/v2/sandboxes/sessions/{}{}{}", percent_encode(machine.id), rest,
                  query_of({{"teamId", team_}}));
  }

  Result<> note(Machine& machine, const json::Value& reply) const {
    if (text_at(reply, {"session", "id"}).empty()) return remote().puzzled("the session's id");
    machine.id = text_at(reply, {"session", "id"});
    for (const json::Value& route : list_at(reply, {"routes"})) {
      if (number_at(route, {"port"}) == wire::websocket_port)
        machine.access["url"] = text_at(route, {"url"});
    }
    return {};
  }

  std::string team_;
  std::string project_;
};

}  // namespace
}  // namespace berth::provider::hosted

namespace berth::provider {

std::unique_ptr<Provider> make_vercel(const Context& context) {
  return hosted::provider_for(context, std::make_unique<hosted::Vercel>(context));
}

}  // namespace berth::provider
