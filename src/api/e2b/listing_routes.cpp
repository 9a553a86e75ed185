#include <sys/statvfs.h>

#include <algorithm>
#include <array>

#include "api/e2b/templates.hpp"
#include "base/encoding.hpp"

// The control API's routes that list sandboxes, snapshots and measurements.
namespace berth::api::e2b {
namespace {

constexpr std::uint64_t max_page_size = 100;
constexpr std::size_t max_samples = 720;

// It is also the token for the page that follows the sandbox.
std::string place_of(const Handle& sandbox) {
  return format("{:015}-{}", sandbox->record().created_ms, sandbox->record().id);
}

Async<Result<>> reply_with_page(Call& call, std::vector<Handle> sandboxes,
                                json::Object (*view_of)(const broker::Sandbox&)) {
  const std::string order = call.query_value("order").value_or("desc");
  if (order != "asc" && order != "desc")
    co_return fail(Errc::invalid_request, "'order' must be asc or desc, not {}", quote(order));
  const std::size_t limit = CO_TRY(call.number("limit", max_page_size, 1, max_page_size));
  const std::string after = call.query_value("nextToken").value_or("");
  if (!after.empty() && !parse_number<std::int64_t>(after.substr(0, 15)))
    co_return fail(Errc::invalid_request, "'nextToken' must be that of the page before");

  std::vector<std::pair<std::string, Handle>> placed;
  for (Handle& sandbox : sandboxes) {
    std::string place = place_of(sandbox);
    if (after.empty() || (order == "asc" ? place > after : place < after))
      placed.emplace_back(std::move(place), std::move(sandbox));
  }
  std::ranges::sort(placed);
  if (order == "desc") std::ranges::reverse(placed);
  http::Response response{200, {{"Content-Type", "application/json"}}};
  if (placed.size() > limit) {
    placed.resize(limit);
    response.headers.emplace_back("X-Next-Token", placed.back().first);
  }
  json::Array items;
  for (const auto& [place, sandbox] : placed) items.emplace_back(view_of(*sandbox));
  co_return co_await call.exchange.respond(response, json::serialize(items));
}

// The SDKs encode each key and value, then the list of them, and then the query.
Result<StringMap> read_metadata_filter(const Call& call) {
  const auto decode = [](std::string_view text) -> Result<std::string> {
    if (auto decoded = percent_decode(text)) return std::move(*decoded);
    return fail(Errc::invalid_request, "'metadata' must be KEY=VALUE&..., percent-encoded");
  };
  StringMap wanted;
  const std::string pairs = TRY(decode(call.query_value("metadata").value_or("")));
  for (const std::string_view pair : split(pairs, '&')) {
    if (pair.empty()) continue;
    const auto equals = std::min(pair.find('='), pair.size() - 1);
    wanted[TRY(decode(pair.substr(0, equals)))] = TRY(decode(pair.substr(equals + 1)));
  }
  return wanted;
}

Async<Result<>> list_sandboxes(Call& call) {
  const StringMap metadata = CO_TRY(read_metadata_filter(call));
  std::set<std::string_view> states;
  for (const auto& [name, value] : call.query) {
    if (name != "state" || value.empty()) continue;
    for (const std::string_view state : split(value, ',')) {
      if (state != "running" && state != "paused")
        co_return fail(Errc::invalid_request, "a state is running or paused, not {}", quote(state));
      states.insert(state);
    }
  }
  const auto since = call.query_value("startedAfter");
  const auto since_ms = since ? parse_time(*since) : 0;
  if (!since_ms)
    co_return fail(Errc::invalid_request, "'startedAfter' must be as in 2026-01-31T09:30:00Z");
  const auto template_id = call.query_value("template");

  std::vector<Handle> sandboxes = call.broker.sandboxes.list(call.owner);
  std::erase_if(sandboxes, [&](const Handle& sandbox) {
    const store::SandboxRecord& record = sandbox->record();
    if (!live_sandbox(call.broker, record.id) || record.created_ms < *since_ms) return true;
    if (!states.empty() && !states.contains(record.term.is_over ? "paused" : "running"))
      return true;
    if (metadata.empty() && !template_id) return false;
    const Identity identity = identity_of(record);
    return !std::ranges::includes(identity.metadata, metadata) ||
           (template_id && template_id != identity.template_id &&
            lower_case(template_id->substr(0, template_id->find(':'))) != identity.template_id);
  });
  co_return co_await reply_with_page(call, std::move(sandboxes), listed_view);
}

Async<Result<>> list_snapshots(Call& call) {
  const auto source = call.query_value("sandboxID");
  const auto name = call.query_value("name");
  std::vector<Handle> snapshots = snapshots_of(call);
  std::erase_if(snapshots, [&](const Handle& snapshot) {
    const Identity identity = identity_of(snapshot->record());
    const std::string& own = identity.snapshot_name;
    const bool has_name = !name || *name == snapshot->record().id || *name == own ||
                          lower_case(*name) == own.substr(0, own.find(':'));
    return !has_name || source.value_or(identity.snapshot_of) != identity.snapshot_of;
  });
  co_return co_await reply_with_page(call, std::move(snapshots), snapshot_view);
}

Async<> take_sample(const broker::Context& context, broker::Sandbox& sandbox) {
  std::deque<Memory::Sample>& samples = memory_of(sandbox).samples;
  if (!samples.empty() && samples.back().time_ms / 1000 == unix_time_ms() / 1000) co_return;
  const broker::Usage usage = co_await sandbox.measure(true);
  const std::int64_t now = unix_time_ms();
  const std::uint64_t cpu_ms = usage.cpu_ms.value_or(0);

  Memory::Sample before{.time_ms = sandbox.lifecycle().record().started};
  if (!samples.empty() && samples.back().time_ms > before.time_ms) before = samples.back();
  const std::int64_t cores = cpu_count(sandbox.spec());
  const double share = static_cast<double>(cpu_ms - std::min(cpu_ms, before.cpu_ms)) /
                       static_cast<double>(std::max<std::int64_t>(now - before.time_ms, 1) * cores);
  struct statvfs disk{};
  ::statvfs(context.home.c_str(), &disk);
  const auto disk_mib = sandbox.spec().settings.disk_mib;
  samples.push_back({now,
                     cpu_ms,
                     {{"timestamp", format_time(now)},
                      {"timestampUnix", now / 1000},
                      {"cpuCount", cores},
                      {"cpuUsedPct", std::min(share, 1.0) * 100},
                      {"memUsed", usage.memory_bytes.value_or(0)},
                      {"memTotal", memory_mib(sandbox.spec()) * mib},
                      {"memCache", 0},
                      {"diskUsed", usage.disk_bytes.value_or(0)},
                      {"diskTotal", disk_mib ? *disk_mib * mib : disk.f_blocks * disk.f_frsize}}});
  if (samples.size() > max_samples) samples.pop_front();
}

Async<Result<>> metrics(Call& call) {
  const Handle sandbox = CO_TRY(call.named_sandbox());
  const std::uint64_t start = CO_TRY(call.number("start", 0, 0, INT64_MAX));
  const std::uint64_t end = CO_TRY(call.number("end", INT64_MAX, start, INT64_MAX));
  if (!sandbox->record().term.is_over) co_await take_sample(call.broker.context, *sandbox);
  json::Array items;
  for (const Memory::Sample& sample : memory_of(*sandbox).samples) {
    // The SDKs round both ends to the nearest second.
    const std::uint64_t second = sample.time_ms / 1000;
    if (second + 1 >= start && second <= end) items.emplace_back(sample.view);
  }
  co_return co_await call.reply(200, std::move(items));
}

}  // namespace

std::span<const Route> listing_routes() {
  static constexpr std::array routes{
      Route{"GET", "/v2/sandboxes", "metadata state template startedAfter order limit nextToken",
            list_sandboxes},
      Route{"GET", "/snapshots", "sandboxID name limit nextToken", list_snapshots},
      Route{"GET", "/sandboxes/{sandbox}/metrics", "start end", metrics},
  };
  return routes;
}

}  // namespace berth::api::e2b
