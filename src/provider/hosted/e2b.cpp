#include "base/encoding.hpp"
#include "base/text.hpp"
#include "provider/hosted/envelopes.hpp"
#include "provider/hosted/hosted_provider.hpp"
#include "provider/hosted/vendor.hpp"
#include "wire/websocket.hpp"

namespace berth::provider::hosted {
namespace {

using json::Object;

constexpr std::uint16_t envd_port = 49983;

Phase e2b_phase(std::string_view state) {
  if (state == "running") return Phase::running;
  return state == "paused" ? Phase::asleep : Phase::changing;
}

// The events of a command, as Connect streams them.
std::optional<Ran> outcome_in(std::string_view stream) {
  std::string output;
  for (const std::string_view message : open_envelopes(stream)) {
    const json::Value event = json::parse(message).value_or(nullptr);
    for (const char* name : {"stdout", "stderr"})
      output += from_base64(text_at(event, {"event", "data", name})).value_or("");
    if (const json::Value& end = at(event, {"event", "end"}); end.is_object())
      return Ran{number_at(end, {"exitCode"}), output};
  }
  return std::nullopt;
}

class E2b final : public Vendor {
 public:
  explicit E2b(const Context& context) : Vendor(context, "e2b", "E2B", "https://api.e2b.app") {
    remote().credentials = {{"X-API-Key", choices().secret("api_key")}};
  }

  void declare(Capabilities& can) const override {
    can.lifecycle.stop_keeps_processes = true;
    can.lifecycle.pauses = true;
    can.lifecycle.max_lifetime = choices().period("ttl", std::chrono::hours(2)).count();
  }

  Async<Result<>> create(Machine& machine, const Order& order) override {
    const bool is_base = order.origin.kind == Artifact::Kind::base;
    const Object body{
        {"templateID", is_base ? choices().text("template", "base") : order.origin.id},
        {"timeout", seconds_of(order)},
        {"metadata", Object{{"managedBy", "berth"}, {"name", machine.name}}},
        {"allow_internet_access", order.is_open},
        {"autoPause", choices().flag("auto_pause", true)},
        {"network", Object{{"allowPublicTraffic", false}}}};
    co_return note(machine, co_await remote().ask({.method = "POST",
                                                   .target = "/v2/sandboxes",
                                                   .body = body,
                                                   .key = machine.name,
                                                   .is_repeatable = false}));
  }

  Async<Result<bool>> find(Machine& machine, const std::set<std::string>& /*others*/) override {
    const auto found = CO_TRY(co_await list_with("name", machine.name));
    if (found.empty()) co_return false;
    machine.id = found.front().machine.id;
    co_return true;
  }

  Async<Result<std::vector<Listed>>> list() override { return list_with("managedBy", "berth"); }

  Async<Result<Status>> look(Machine& machine) override {
    const auto sandbox = co_await remote().get(path_of(machine));
    if (failed_with(sandbox, Errc::not_found)) co_return Status{Phase::gone, "gone"};
    const std::string state = text_at(CO_TRY(sandbox), {"state"});
    co_return Status{e2b_phase(state), state};
  }

  Async<Result<>> start(Machine& machine, const Order& order) override {
    co_return note(machine, co_await connect(machine, seconds_of(order)));
  }

  Async<Result<>> stop(Machine& machine) override {
    const Result<> paused = co_await remote().tell({.method = "POST",
                                                    .target = path_of(machine) + "/pause",
                                                    .body = Object{{"memory", true}},
                                                    .is_slow = true});
    co_return failed_with(paused, Errc::conflict) ? Result<>{} : paused;
  }

  Async<Result<>> destroy(Machine& machine) override { return remote().remove(path_of(machine)); }

  Async<Result<Ran>> run(Machine& machine, std::string script) override {
    const Object process{{"cmd", "/bin/sh"}, {"args", json::Array{"-c", script}}, {"cwd", "/"}};
    Call call =
        CO_TRY(co_await envd_call(machine, "/process.Process/Start", "application/connect+json"));
    call.headers.emplace_back("Connect-Protocol-Version", "1");
    call.headers.emplace_back("Authorization", "Basic " + to_base64("root:"));
    call.bytes = envelope(json::serialize(Object{{"process", process}, {"stdin", false}}));
    if (auto ran = outcome_in(CO_TRY(co_await remote().send(call)).body)) co_return *ran;
    co_return remote().puzzled("the end of a command");
  }

  Async<Result<>> upload(Machine& machine, std::string path, std::string bytes) override {
    Call call = CO_TRY(
        co_await envd_call(machine, "/files" + query_of({{"path", path}, {"username", "root"}}),
                           "application/octet-stream"));
    call.bytes = std::move(bytes);
    co_return co_await remote().tell(std::move(call));
  }

  Async<Result<Entrance>> entrance(Machine& machine) override {
    co_return Entrance{url_of(machine, wire::websocket_port),
                       {{"E2B-Traffic-Access-Token", machine.access["traffic"]}}};
  }

  Async<Result<>> set_open(Machine& machine, bool is_open) override {
    return remote().tell(
        {"PUT", path_of(machine) + "/network", Object{{"allow_internet_access", is_open}}});
  }

  Async<Result<>> capture(Machine& machine, Artifact& artifact) override {
    const Object body{{"name", artifact.name}, {"memory", false}};
    artifact.id = text_at(CO_TRY(co_await remote().ask({.method = "POST",
                                                        .target = path_of(machine) + "/snapshots",
                                                        .body = body,
                                                        .is_repeatable = false,
                                                        .is_slow = true})),
                          {"snapshotID"});
    co_return Result<>{};
  }

  Async<Result<bool>> recover(Artifact& artifact) override {
    const auto found = CO_TRY(co_await remote().ask(
        {"GET", "/snapshots" + query_of({{"name", artifact.name}}), {}, Call::Answer::list}));
    for (const json::Value& snapshot : list_at(found)) {
      // In case the filter is ever ignored.
      if (json::serialize(at(snapshot, {"names"})).contains(artifact.name))
        artifact.id = text_at(snapshot, {"snapshotID"});
    }
    co_return !artifact.id.empty();
  }

  Async<Result<>> remove(const Artifact& artifact) override {
    Result<> removed = co_await remote().remove("/templates/" + percent_encode(artifact.id));
    // It refuses while there is a sandbox that was made from it.
    if (failed_with(removed, Errc::invalid_request)) removed.error().code = Errc::conflict;
    co_return removed;
  }

  Async<Result<>> adopt(Artifact& artifact) override {
    const auto found = co_await remote().get("/templates/aliases/" + percent_encode(artifact.name));
    // So it answers for another team's, which may be public.
    if (!failed_with(found, Errc::forbidden)) CO_TRY(found);
    artifact.id = artifact.name;
    co_return Result<>{};
  }

 private:
  static std::string path_of(const Machine& machine) {
    return "/sandboxes/" + percent_encode(machine.id);
  }

  static std::string url_of(Machine& machine, std::uint16_t port) {
    return format("https://{}-{}.{}", port, machine.id, machine.access["domain"]);
  }

  static std::int64_t seconds_of(const Order& order) {
    return std::chrono::ceil<Seconds>(order.lifetime).count();
  }

  // Never shortens its time.
  Async<Result<json::Value>> connect(const Machine& machine, std::int64_t seconds) {
    return remote().ask(
        {"POST", format("/v2{}/connect", path_of(machine)), Object{{"timeout", seconds}}});
  }

  Result<> note(Machine& machine, Result<json::Value> reply) const {
    if (failed_with(reply, Errc::invalid_request) &&
        lower_case(reply.error().message).contains("timeout")) {
      reply.error().message +=
          ". The Hobby tier caps a sandbox's time at 1 hour; set providers.e2b.ttl to 1h, or "
          "change the plan";
    }
    const json::Value sandbox = TRY(reply);
    if (text_at(sandbox, {"sandboxID"}).empty()) return remote().puzzled("the sandbox's id");
    machine.id = text_at(sandbox, {"sandboxID"});
    const std::string domain = text_at(sandbox, {"domain"});
    machine.access = {{"domain", domain.empty() ? "e2b.app" : domain},
                      {"envd", text_at(sandbox, {"envdAccessToken"})},
                      {"traffic", text_at(sandbox, {"trafficAccessToken"})}};
    return {};
  }

  Async<Result<Call>> envd_call(Machine& machine, std::string path, std::string type) {
    // One that was found in a listing has no tokens yet.
    if (!machine.access.contains("envd")) CO_TRY(note(machine, co_await connect(machine, 1)));
    co_return Call{.method = "POST",
                   .target = url_of(machine, envd_port) + path,
                   .headers = {{"Content-Type", std::move(type)},
                               {"X-Access-Token", machine.access["envd"]},
                               {"E2B-Traffic-Access-Token", machine.access["traffic"]}}};
  }

  // The filter is encoded three times, which changes nothing in these names but for the "=".
  Async<Result<std::vector<Listed>>> list_with(std::string key, std::string value) {
    std::vector<Listed> found;
    CO_TRY(co_await for_each_page(remote(), [&](std::string cursor) -> Async<Result<std::string>> {
      const std::string query = query_of({{"metadata", format("{}={}", key, value)},
                                          {"state", "running,paused"},
                                          {"nextToken", cursor}});
      const Reply page =
          CO_TRY(co_await remote().send({"GET", "/v2/sandboxes" + query, {}, Call::Answer::list}));
      for (const json::Value& sandbox : list_at(page.json)) {
        if (text_at(sandbox, {"metadata", key}) != value) continue;
        found.push_back({{text_at(sandbox, {"metadata", "name"}), text_at(sandbox, {"sandboxID"})},
                         e2b_phase(text_at(sandbox, {"state"}))});
      }
      co_return std::string(http::find_header(page.headers, "X-Next-Token").value_or(""));
    }));
    co_return found;
  }
};

}  // namespace
}  // namespace berth::provider::hosted

namespace berth::provider {

std::unique_ptr<Provider> make_e2b(const Context& context) {
  return hosted::provider_for(context, std::make_unique<hosted::E2b>(context));
}

}  // namespace berth::provider
