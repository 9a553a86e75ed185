#include <array>

#include "api/e2b/booting.hpp"
#include "api/e2b/network.hpp"
#include "api/e2b/templates.hpp"

// The control API's routes that make, change and end sandboxes.
namespace berth::api::e2b {
namespace {

using broker::Ending;

constexpr std::int64_t old_default_timeout = 15;
constexpr std::int64_t default_timeout = 300;
constexpr std::int64_t max_forks = 20;
constexpr std::size_t max_metadata_bytes = 64 * kib;
constexpr std::string_view home = "/home/user";

struct Order {
  Identity identity;
  StringMap env;
  Ending ending = Ending::remove;
};

std::int64_t read_timeout_ms(Fields& fields, std::int64_t default_seconds) {
  return fields.integer("timeout", 0, longest_period_ms / 1000).value_or(default_seconds) * 1000;
}

Result<Order> read_order(const json::Value& body, const broker::Policy& policy,
                         std::int64_t default_seconds) {
  const json::Value nothing = json::Object{};
  Fields fields(body);
  Order order{.identity{.template_id = fields.text("templateID").value_or(std::string(base_image)),
                        .metadata = fields.map_of_text("metadata"),
                        .timeout_ms = read_timeout_ms(fields, default_seconds)},
              .env = fields.map_of_text("envVars")};
  const bool keeps_memory = fields.boolean("autoPauseMemory").value_or(true);
  if (fields.boolean("autoPause") == true)
    order.ending = keeps_memory ? Ending::pause : Ending::stop;
  ignore(fields.boolean("secure"));  // Every sandbox is.
  TRY(refuse_if_given(fields, "volumeMounts", "use a snapshot, or a workspace of its own API"));
  TRY(refuse_if_given(fields, "iam", "pass credentials in `envs`"));
  if (fields.value("mcp") != nullptr)
    return not_supported("E2B's MCP gateway", "`berth mcp` serves a sandbox's own tools");

  const json::Value* given = fields.value("autoResume");
  Fields resuming(given != nullptr ? *given : nothing, "autoResume.");
  order.identity.resumes_itself = resuming.boolean("enabled").value_or(false);
  TRY(resuming.finish());

  Network& network = order.identity.network;
  network.allows_internet = fields.boolean("allow_internet_access");
  given = fields.value("network");
  Fields ways(given != nullptr ? *given : nothing, "network.");
  TRY(read_ways_out(ways, network));
  TRY(read_ways_in(ways, policy, network));
  TRY(ways.finish());
  TRY(fields.finish());

  std::size_t size = 0;
  for (const auto& [key, value] : order.identity.metadata) size += key.size() + value.size() + 1;
  if (size > max_metadata_bytes)
    return fail(Errc::too_large, "metadata may be {} at most", human_size(max_metadata_bytes));
  TRY(validate_env(order.env));
  return order;
}

// So that `berth ls --label` and `berth rm --label` can choose by metadata too.
StringMap labels_for(const Identity& identity) {
  StringMap labels{{"e2b", identity.snapshot_of.empty() ? "sandbox" : "snapshot"}};
  for (const auto& entry : identity.metadata) {
    StringMap more = labels;
    more.insert(entry);
    if (validate(SandboxRequest{.labels = more})) labels = std::move(more);
  }
  return labels;
}

broker::Adapt adapting_to(const Order& order) {
  return [&order](store::SandboxRecord& record) {
    record.name = record.id;
    record.e2b = text_of(order.identity);
    record.spec.labels = labels_for(order.identity);
    record.spec.workspace.is_in_image = true;
    for (const auto& [name, value] : order.env) record.spec.env[name] = value;
    if (order.identity.snapshot_of.empty())
      record.term = {record.created_ms + order.identity.timeout_ms, order.ending};
  };
}

// One that does not start is removed.
Async<Result<>> start(Call& call, Handle sandbox, const std::optional<EgressGrant>& grant = {}) {
  broker::Broker& broker = call.broker;
  const auto started = co_await broker.terms.begin(sandbox, [&]() -> Async<Result<>> {
    if (grant) {
      CO_TRY(co_await sandbox->change_egress([&](const broker::Grants& /*inherited*/) {
        return decide_grant(broker.context, call.caller(), {}, *grant, broker::Granting::replace);
      }));
    }
    co_return co_await boot(*sandbox);
  });
  if (!started) ignore(co_await broker.terms.end(sandbox, Ending::remove));
  co_return started;
}

Async<Result<std::vector<Handle>>> fork_of(Call& call, Handle source, std::size_t count,
                                           const Order& order,
                                           const broker::Idempotency& idempotency = {}) {
  const broker::ForkRequest request{
      .count = count, .is_by_member = call.is_member, .adapt = adapting_to(order)};
  co_return co_await call.broker.sandboxes.fork(source, request, idempotency);
}

template <std::int64_t DefaultSeconds>
Async<Result<>> create(Call& call) {
  broker::Context& context = call.broker.context;
  const json::Value body = CO_TRY(co_await call.json_body());
  Order order = CO_TRY(read_order(body, context.policy, DefaultSeconds));
  const auto idempotency = CO_TRY(call.idempotency(body));
  const EgressGrant grant = CO_TRY(grant_for(context, call.owner, order.identity.network));
  const auto [snapshot, built] = CO_TRY(co_await find_template(call, order.identity.template_id));

  Handle sandbox;
  Identity& identity = order.identity;
  if (snapshot) {
    const Identity earlier = identity_of(snapshot->record());
    identity.start_command = earlier.start_command;
    identity.ready_command = earlier.ready_command;
    identity.is_built = earlier.is_built;
    sandbox = CO_TRY(co_await fork_of(call, snapshot, 1, order, idempotency)).front();
  } else {
    identity.template_id = built.name;
    identity.start_command = built.start_command;
    identity.ready_command = built.ready_command;
    identity.is_built = !built.build.empty();
    const SandboxRequest request{
        .image = built.image,
        .writable_root = true,
        .user = identity.is_built ? std::nullopt : std::optional<std::string>("user"),
        .settings{.cpu_cores = built.cpu_cores, .memory_mib = built.memory_mib},
        .egress = grant,
        .workspace_path = std::string(home),
        .idle_timeout_ms = 0};
    sandbox = CO_TRY(co_await call.broker.sandboxes.get_or_create(call.caller(), request,
                                                                  idempotency, adapting_to(order)))
                  .sandbox;
  }
  CO_TRY(co_await start(call, sandbox, snapshot ? std::optional(grant) : std::nullopt));
  co_return co_await call.reply(201, handle_view(context, *sandbox));
}

Async<Result<>> connect(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const std::int64_t timeout_ms = read_timeout_ms(fields, default_timeout);
  const bool keeps_memory = fields.boolean("memory").value_or(true);
  CO_TRY(fields.finish());
  const Handle sandbox = CO_TRY(call.named_sandbox());
  const bool was_paused = CO_TRY(co_await call.broker.terms.extend(
      sandbox, unix_time_ms() + timeout_ms, [&]() -> Async<Result<>> {
        if (!keeps_memory && sandbox->record().term.is_over) ignore(co_await sandbox->stop());
        co_return co_await boot(*sandbox);
      }));
  co_return co_await call.reply(was_paused ? 201 : 200, handle_view(call.broker.context, *sandbox));
}

Async<Result<>> inspect(Call& call) {
  const Handle sandbox = CO_TRY(call.named_sandbox());
  co_return co_await call.reply(200, detailed_view(call.broker.context, *sandbox));
}

Async<Result<>> kill(Call& call) {
  const Handle sandbox = CO_TRY(call.named_sandbox());
  CO_TRY(co_await call.broker.terms.end(sandbox, Ending::remove));
  co_return co_await call.reply_empty();
}

Async<Result<>> set_timeout(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const std::int64_t timeout_ms = read_timeout_ms(fields, -1);
  if (timeout_ms < 0) fields.reject("timeout", "a number of seconds");
  CO_TRY(fields.finish());
  const Handle sandbox = CO_TRY(call.named_sandbox());
  CO_TRY(co_await call.broker.terms.move_end(sandbox, unix_time_ms() + timeout_ms));
  co_return co_await call.reply_empty();
}

Async<Result<>> pause(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const bool keeps_memory = fields.boolean("memory").value_or(true);
  CO_TRY(fields.finish());
  const Handle sandbox = CO_TRY(call.named_sandbox());
  if (!CO_TRY(co_await call.broker.terms.end(sandbox, keeps_memory ? Ending::pause : Ending::stop)))
    co_return fail(Errc::conflict, "the sandbox is already paused");
  co_return co_await call.reply_empty();
}

Async<Result<>> fork(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const std::int64_t count = fields.integer("count", 1, max_forks).value_or(1);
  const std::int64_t timeout_ms = read_timeout_ms(fields, default_timeout);
  CO_TRY(fields.finish());
  const Handle source = CO_TRY(call.named_sandbox());
  Order order{.identity = identity_of(source->record()), .ending = source->record().term.ending};
  order.identity.timeout_ms = timeout_ms;

  const std::vector<Handle> forks = CO_TRY(co_await fork_of(call, source, count, order));
  json::Array results;
  async::Event one_ended;
  const auto start_one = [&](Handle fork) -> Async<> {
    json::Object result;
    if (const Result<> started = co_await start(call, fork)) {
      result["sandbox"] = handle_view(call.broker.context, *fork);
    } else {
      result["error"] = json::Object{{"code", started.error().code == Errc::busy ? 429 : 500},
                                     {"message", to_utf8(started.error().message)}};
    }
    results.emplace_back(std::move(result));
    one_ended.notify();
  };
  for (const Handle& fork : forks) async::spawn(start_one(fork));
  co_await one_ended.until([&] { return results.size() == forks.size(); });
  co_return co_await call.reply(201, std::move(results));
}

Async<Result<>> take_snapshot(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const auto name = fields.text("name");
  if (fields.boolean("memory") == true)
    co_return not_supported("a snapshot of memory", "leave `mode` out for one of the files");
  CO_TRY(fields.finish());
  const Handle source = CO_TRY(call.named_sandbox());
  Order order{.identity = identity_of(source->record())};
  order.identity.metadata.clear();
  order.identity.snapshot_of = source->record().id;
  if (name) {
    const TemplateName parsed = CO_TRY(TemplateName::parse(*name));
    if (is_built_in(parsed.name) || !CO_TRY(co_await tags_of(call, parsed.name)).empty())
      co_return fail(Errc::conflict, "{} is a template's name; choose another", quote(parsed.name));
    order.identity.snapshot_name = parsed.text();
  }
  const Handle snapshot = CO_TRY(co_await fork_of(call, source, 1, order)).front();
  // Of those with one name the newest stays, however many were taken at once.
  std::vector<Handle> namesakes = name ? snapshots_of(call) : std::vector<Handle>{};
  std::erase_if(namesakes, [&](const Handle& each) {
    return identity_of(each->record()).snapshot_name != order.identity.snapshot_name;
  });
  for (std::size_t index = 1; index < namesakes.size(); ++index)
    ignore(co_await call.broker.sandboxes.remove(namesakes[index]));
  co_return co_await call.reply(201, snapshot_view(*snapshot));
}

Async<Result<>> update_network(Call& call) {
  broker::Context& context = call.broker.context;
  const json::Value body = CO_TRY(co_await call.json_body());
  const Handle sandbox = CO_TRY(call.named_sandbox());
  Identity identity = identity_of(sandbox->record());
  Fields fields(body);
  identity.network.allows_internet = fields.boolean("allow_internet_access");
  CO_TRY(read_ways_out(fields, identity.network));
  CO_TRY(fields.finish());
  const EgressGrant grant = CO_TRY(grant_for(context, call.owner, identity.network));
  CO_TRY(co_await sandbox->change_egress([&](const broker::Grants& present) {
    return decide_grant(context, call.caller(), present, grant, broker::Granting::replace);
  }));
  CO_TRY(co_await sandbox->set_e2b(text_of(identity)));
  co_return co_await call.reply_empty();
}

}  // namespace

std::span<const Route> sandbox_routes() {
  static constexpr std::array routes{
      Route{"POST", "/v2/sandboxes", "", create<default_timeout>},
      Route{"POST", "/sandboxes", "", create<old_default_timeout>},
      Route{"GET", "/sandboxes/{sandbox}", "", inspect},
      Route{"DELETE", "/sandboxes/{sandbox}", "", kill},
      Route{"POST", "/v2/sandboxes/{sandbox}/connect", "", connect},
      Route{"POST", "/sandboxes/{sandbox}/connect", "", connect},
      Route{"POST", "/sandboxes/{sandbox}/timeout", "", set_timeout},
      Route{"POST", "/sandboxes/{sandbox}/pause", "", pause},
      Route{"POST", "/sandboxes/{sandbox}/fork", "", fork},
      Route{"POST", "/sandboxes/{sandbox}/snapshots", "", take_snapshot},
      Route{"PUT", "/sandboxes/{sandbox}/network", "", update_network},
  };
  return routes;
}

}  // namespace berth::api::e2b
