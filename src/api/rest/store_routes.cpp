#include <array>

#include "api/rest/stored.hpp"
#include "base/text.hpp"
#include "profile/fields.hpp"
#include "storage/backup.hpp"
#include "storage/storage.hpp"

namespace berth::api {
namespace {

using async::Lane;

json::Object storage_view(const storage::Status& status) {
  return {{"place", name_of(status.place)},
          {"location", to_utf8(status.location)},
          {"moving", status.is_moving},
          {"unfinishedMove", status.has_leftovers && !status.is_moving}};
}

Async<Result<>> show(Call& call) {
  storage::Storage& storage = *call.broker.context.storage;
  const auto usable = co_await async::offload(Lane::blocking, [&] { return storage.check(); });
  json::Object view = storage_view(storage.status());
  if (!usable) view["problem"] = to_utf8(usable.error().message);
  co_return co_await call.reply(200, std::move(view));
}

Async<Result<>> move(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const auto to = storage::parse_place(fields.text("to").value_or(""));
  if (!to) fields.reject("to", "`local` or `s3`");
  CO_TRY(fields.finish());
  storage::Storage& storage = *call.broker.context.storage;
  const auto moved =
      CO_TRY(co_await async::offload(Lane::transfer, [&] { return storage.move(*to); }));
  json::Object view = storage_view(storage.status());
  view["packs"] = moved.packs;
  view["bytes"] = moved.bytes;
  view["removedPacks"] = moved.removed_packs;
  co_return co_await call.reply(200, std::move(view));
}

Async<Result<>> claim(Call& call) {
  storage::Storage& storage = *call.broker.context.storage;
  CO_TRY(co_await async::offload(Lane::blocking, [&] { return storage.claim(); }));
  co_return co_await call.reply(200, storage_view(storage.status()));
}

Async<Result<>> back_up(Call& call) {
  broker::Context& context = call.broker.context;
  ignore(co_await context.journal.flush());
  const http::Response response{
      200, {{"Content-Type", "application/vnd.berth.backup"}, {"Cache-Control", "no-store"}}};
  co_return co_await stream_reply(call, response, std::nullopt, [&](const tree::Sink& sink) {
    return storage::write_backup(context.repository, context.home, context.scratch(), sink);
  });
}

}  // namespace

std::span<const Route> store_routes() {
  static constexpr std::array routes{
      Route{"GET", "/v1/store", "", for_operator<show>},
      Route{"POST", "/v1/store/move", "", for_operator<move>},
      Route{"POST", "/v1/store/claim", "", for_operator<claim>},
      Route{"GET", "/v1/backup", "", for_operator<back_up>},
  };
  return routes;
}

}  // namespace berth::api
