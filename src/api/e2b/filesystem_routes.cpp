#include <array>
#include <cstring>

#include "api/e2b/connect.hpp"
#include "api/e2b/files.hpp"

// envd's Filesystem service.
namespace berth::api::e2b {
namespace {

using wire::FileAction;

constexpr std::size_t max_watchers = 64;
constexpr std::size_t max_event_bytes = mib;
constexpr std::int64_t max_depth = 256;

Result<wire::StartFileJob> read_job(const Call& call, FileAction action,
                                    const json::Value& message) {
  Fields fields(message);
  const char* key = action == FileAction::move ? "source" : "path";
  const std::string path = fields.text(key).value_or("");
  wire::StartFileJob job = file_job(call, action, path);
  job.destination = fields.text("destination").value_or("");
  job.depth = static_cast<std::uint32_t>(
      std::clamp<std::int64_t>(fields.integer("depth").value_or(1), 1, max_depth));
  job.recursive = action == FileAction::remove || fields.boolean("recursive") == true;
  job.must_be_new = true;
  // An empty one is the home.
  if (path.empty() && (action == FileAction::remove || action == FileAction::move))
    fields.reject(key, "a path");
  TRY(fields.check());
  return job;
}

template <FileAction Action>
Async<Result<>> act(Call& call) {
  const json::Value message = CO_TRY(co_await call.json_body());
  auto job = CO_TRY(read_job(call, Action, message));
  CO_TRY(co_await call.reach());
  const auto listing = co_await run_file_job(*call.target, std::move(job));
  json::Object reply;
  if (!listing) {
    const Error& error = listing.error();
    // A path that leads through a file is as missing as any.
    const bool is_missing =
        error.code == Errc::file_not_found || error.code == Errc::not_a_directory;
    if (is_missing && Action == FileAction::stat)
      co_return fail(Errc::file_not_found, "{}", error.message);
    if (!is_missing || Action != FileAction::remove) co_return Failure(error);
  } else if (Action == FileAction::walk) {
    json::Array& entries = reply["entries"].emplace_array();
    for (const wire::FileInfo& entry : listing->entries) entries.emplace_back(entry_view(entry));
  } else if (!listing->entries.empty()) {
    reply["entry"] = entry_view(listing->entries.front());
  }
  co_return co_await call.reply(200, std::move(reply));
}

Async<Result<std::shared_ptr<Memory::Watcher>>> begin_watching(Call& call,
                                                               const json::Value& message) {
  auto job = CO_TRY(read_job(call, FileAction::watch, message));
  auto watcher = std::make_shared<Memory::Watcher>();
  watcher->with_entries = Fields(message).boolean("includeEntry").value_or(false);
  CO_TRY(co_await call.reach());
  watcher->job = CO_TRY(co_await start_file_job(*call.target, std::move(job))).task;
  watcher->job->count_as({});  // Or it would hold the sandbox, which may hold it.
  co_return watcher;
}

// The events that `bytes` completes. Each begins with its length.
Result<json::Array> take_events(Memory::Watcher& watcher, std::string_view bytes) {
  constexpr std::array types{"CREATE", "WRITE", "REMOVE", "RENAME", "CHMOD"};
  watcher.unread += bytes;
  std::string_view rest = watcher.unread;
  json::Array events;
  for (std::uint32_t size = 0; rest.size() >= sizeof size; rest.remove_prefix(sizeof size + size)) {
    std::memcpy(&size, rest.data(), sizeof size);
    if (size > max_event_bytes)
      return fail(Errc::protocol_error, "the guest sent an endless event");
    if (rest.size() < sizeof size + size) break;
    const auto event = TRY(wire::decode<wire::FileEvent>(rest.substr(0, sizeof size + size)));
    if (std::to_underlying(event.change) >= types.size()) continue;
    json::Object view{
        {"name", to_utf8(event.name)},
        {"type", format("EVENT_TYPE_{}", types.at(std::to_underlying(event.change)))}};
    if (watcher.with_entries && event.entry) view["entry"] = entry_view(*event.entry);
    events.emplace_back(std::move(view));
  }
  watcher.unread.erase(0, watcher.unread.size() - rest.size());
  return events;
}

Async<Result<>> watch(Call& call) {
  Stream stream(call.exchange);
  const json::Value message = CO_TRY(co_await stream.receive_only());
  const auto watcher = CO_TRY(co_await begin_watching(call, message));
  const auto cutting = call.on_cut([&] { watcher->job->interrupt(); });
  stream.add(R"({"start":{}})");
  for (;;) {
    CO_TRY(co_await stream.flush());
    const broker::Output output = CO_TRY(co_await watcher->job->poll());
    const json::Array events = CO_TRY(take_events(*watcher, output.bytes));
    for (const json::Value& event : events)
      stream.add(json::serialize(json::Object{{"filesystem", event}}));
    if (events.empty()) stream.add(R"({"keepalive":{}})");
    if (!output.outcome) continue;
    const Result<> outcome = broker::check_file_outcome(*output.outcome);
    co_return co_await stream.end(outcome ? std::nullopt : std::optional(outcome.error()));
  }
}

// These three are for the synchronous Python SDK, which polls.
Async<Result<>> create_watcher(Call& call) {
  const json::Value message = CO_TRY(co_await call.json_body());
  auto watcher = CO_TRY(co_await begin_watching(call, message));
  auto& watchers = memory_of(*call.target).watchers;
  if (watchers.size() == max_watchers)
    co_return fail(Errc::busy, "a sandbox may have {} watchers at most; stop some", max_watchers);
  const std::string id = watcher->job->id();
  watchers[id] = std::move(watcher);
  co_return co_await call.reply(200, json::Object{{"watcherId", id}});
}

Async<Result<std::shared_ptr<Memory::Watcher>>> find_watcher(Call& call) {
  const json::Value message = CO_TRY(co_await call.json_body());
  const std::string id = Fields(message).text("watcherId").value_or("");
  CO_TRY(co_await call.reach());
  const auto& watchers = memory_of(*call.target).watchers;
  if (const auto found = watchers.find(id); found != watchers.end()) co_return found->second;
  co_return fail(Errc::not_found, "the watcher {} was not found; none outlasts a restart",
                 quote(id));
}

Async<Result<>> poll_watcher(Call& call) {
  const auto watcher = CO_TRY(co_await find_watcher(call));
  const auto turn = co_await watcher->turn.lock();
  const auto output = co_await watcher->job->read_at(watcher->offset, Milliseconds(0));
  Result<> outcome = output ? Result<>{} : Failure(output.error());
  if (output && output->outcome && output->bytes.empty())
    outcome = broker::check_file_outcome(*output->outcome);
  if (!outcome) memory_of(*call.target).watchers.erase(watcher->job->id());
  CO_TRY(outcome);
  watcher->offset += output->bytes.size();
  co_return co_await call.reply(
      200, json::Object{{"events", CO_TRY(take_events(*watcher, output->bytes))}});
}

Async<Result<>> remove_watcher(Call& call) {
  const auto watcher = CO_TRY(co_await find_watcher(call));
  memory_of(*call.target).watchers.erase(watcher->job->id());
  co_return co_await call.reply(200, json::Object{});
}

}  // namespace

std::span<const Route> filesystem_routes() {
  constexpr auto unary = [](std::string_view path, Async<Result<>> (*handle)(Call&)) {
    return Route{"POST", path, "", handle, Manner::unary};
  };
  static constexpr std::array routes{
      unary("/filesystem.Filesystem/Stat", act<FileAction::stat>),
      unary("/filesystem.Filesystem/ListDir", act<FileAction::walk>),
      unary("/filesystem.Filesystem/MakeDir", act<FileAction::make_directory>),
      unary("/filesystem.Filesystem/Move", act<FileAction::move>),
      unary("/filesystem.Filesystem/Remove", act<FileAction::remove>),
      unary("/filesystem.Filesystem/CreateWatcher", create_watcher),
      unary("/filesystem.Filesystem/GetWatcherEvents", poll_watcher),
      unary("/filesystem.Filesystem/RemoveWatcher", remove_watcher),
      Route{"POST", "/filesystem.Filesystem/WatchDir", "", watch, Manner::stream},
  };
  return routes;
}

}  // namespace berth::api::e2b
