#include "api/rest/event_stream.hpp"

#include "base/text.hpp"

namespace berth::api {
namespace {

constexpr std::size_t events_at_once = 500;
constexpr Milliseconds longest_silence = Seconds(15);  // Proxies close a stream that says nothing.

struct Batch {
  store::EventRange kept;
  std::vector<store::EventRecord> events;
};

// A browser reconnects with the first URL, and says in the header how far it has got since.
Result<std::optional<std::int64_t>> position_of(const Call& call) {
  const auto header = http::find_header(call.exchange.request().headers, "Last-Event-ID");
  const auto text = header ? std::optional(std::string(*header)) : call.query_value("after");
  if (!text) return std::nullopt;
  if (const auto number = parse_number<std::int64_t>(*text); number >= 0) return number;
  return fail(Errc::invalid_request, "{} must be the id of an event, or 0 for all, not {}",
              header ? "Last-Event-ID" : "'after'", quote(*text));
}

Async<Result<Batch>> read_after(Call& call, std::int64_t position) {
  const auto owner = CO_TRY(call.is_about_everyone()) ? std::nullopt : std::optional(call.owner);
  co_return co_await call.broker.context.with_store([&](store::Store& store) -> Result<Batch> {
    return Batch{TRY(store.event_range()), TRY(store.events(owner, position, events_at_once))};
  });
}

std::string text_of(const store::EventRecord& event) {
  json::Object view{
      {"id", event.number}, {"time", format_time(event.time_ms)}, {"type", event.type}};
  if (!event.owner.empty()) view["owner"] = event.owner;
  if (!event.sandbox.empty())
    view.insert({{"sandbox", event.sandbox}, {"sandboxId", event.sandbox_id}});
  if (const auto details = json::parse(event.details); details && details->is_object()) {
    view.insert(details->get_object().begin(), details->get_object().end());
  }
  return format("id: {}\ndata: {}\n\n", event.number, json::serialize(view));
}

}  // namespace

Async<Result<>> stream_events(Call& call) {
  broker::Context& context = call.broker.context;
  const auto asked = CO_TRY(position_of(call));
  const bool follows = !call.query_value("follow") || CO_TRY(call.flag("follow"));
  const auto sandbox = call.query_value("sandbox");
  ignore(co_await context.journal.flush());
  const auto at_start = CO_TRY(co_await read_after(call, INT64_MAX)).kept;
  std::int64_t position = asked.value_or(follows ? at_start.last : 0);

  const http::Response response{
      200, {{"Content-Type", "text/event-stream"}, {"Cache-Control", "no-store"}}};
  CO_TRY(co_await call.exchange.begin(response, http::BodyLength{}));
  bool has_left = false;
  const auto watch = call.exchange.on_hangup([&] {
    has_left = true;
    context.journal.interrupt_readers();
  });
  // So that a client which hears of nothing can still resume from here.
  CO_TRY(co_await call.exchange.write(format("id: {}\n\n", position)));

  for (auto spoke_at = Clock::now(); !has_left && !context.is_draining;) {
    const Batch batch = CO_TRY(co_await read_after(call, position));
    std::string text;
    const bool is_from_elsewhere = position > batch.kept.last;
    if (is_from_elsewhere || (position > 0 && position + 1 < batch.kept.first)) {
      position = std::max<std::int64_t>(batch.kept.first - 1, 0);
      text = text_of({.number = position, .time_ms = unix_time_ms(), .type = "gap"});
    }
    for (const store::EventRecord& event : batch.events) {
      if (!sandbox || event.sandbox == *sandbox) text += text_of(event);
    }
    const bool is_behind = is_from_elsewhere || batch.events.size() == events_at_once;
    if (!batch.events.empty()) position = batch.events.back().number;
    if (!is_behind) position = batch.kept.last;

    if (text.empty() && Clock::now() >= spoke_at + longest_silence)
      text = format("id: {}\n\n", position);
    if (!text.empty()) {
      CO_TRY(co_await call.exchange.write(text));
      spoke_at = Clock::now();
    }
    if (!follows && (!is_behind || position >= at_start.last)) break;
    if (is_behind || has_left || context.is_draining) continue;
    co_await context.journal.await_event_after(position, spoke_at + longest_silence);
  }
  co_return has_left ? Result<>{} : co_await call.exchange.finish();
}

}  // namespace berth::api
