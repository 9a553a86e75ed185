#include <array>

#include "api/rest/stored.hpp"
#include "api/rest/workspace_views.hpp"
#include "profile/fields.hpp"
#include "tree/browse.hpp"
#include "workspace/feeds.hpp"

// A sandbox's /history and /files. None of these starts a machine.
namespace berth::api {
namespace {

using workspace::Kind;
using workspace::Repository;

Async<Result<>> append(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const auto role = fields.text("role");
  auto text = fields.bytes("text");
  if (!text) fields.reject("text", "the message");
  CO_TRY(fields.finish());
  const workspace::Message message{role.value_or("user"), std::move(*text)};
  const auto idempotency = CO_TRY(call.idempotency(body));

  const auto sandbox = CO_TRY(call.sandbox());
  const auto key = CO_TRY(co_await sandbox->open_feed(Kind::history));
  const auto [number, name] = CO_TRY(co_await with_repository(call, [&](Repository& repository) {
    return append_message(repository, key, message, idempotency);
  }));
  co_await sandbox->deliver(Kind::history);
  json::Object view{{"number", number}, {"path", "/history/" + name}};
  co_return co_await call.reply(201, std::move(view));
}

Async<Result<>> attach(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  const auto key = CO_TRY(co_await sandbox->open_feed(Kind::files));
  const std::uint64_t size = call.exchange.body_length().value_or(0);
  const auto entry = CO_TRY(co_await with_repository(
      call,
      [&](Repository& repository) {
        return put_attachment(repository, key, call.path_value("file"), blocking_body(call), size);
      },
      async::Lane::transfer));
  co_await sandbox->deliver(Kind::files);
  co_return co_await call.reply(201, view_of(entry));
}

Async<Result<>> detach(Call& call) {
  const auto sandbox = CO_TRY(call.sandbox());
  const auto key = key_for(call.owner, Kind::files, sandbox->record().name);
  CO_TRY(co_await with_repository(call, [&](Repository& repository) {
    return remove_attachment(repository, key, call.path_value("file"));
  }));
  co_await sandbox->deliver(Kind::files);
  co_return co_await call.reply_empty();
}

template <Kind Feed>
Async<Result<>> list_entries(Call& call) {
  Page page = CO_TRY(Page::of(call));
  const auto key = key_for(call.owner, Feed, CO_TRY(call.sandbox())->record().name);
  CO_TRY(co_await with_repository(call, [&](Repository& repository) -> Result<> {
    if (!TRY(repository.catalog.workspace(key))) return {};
    const auto view = TRY(repository.open({key}));
    for (const tree::Entry& entry :
         TRY(tree::read_folder(*view.objects, view.version.tree.digest))) {
      page.offer(entry.name, [&] { return view_of(entry); });
    }
    return {};
  }));
  co_return co_await call.reply(200, page.finish());
}

}  // namespace

std::span<const Route> feed_routes() {
  static constexpr std::array routes{
      Route{"POST", "/v1/sandboxes/{name}/history", "", append},
      Route{"GET", "/v1/sandboxes/{name}/history", "cursor limit", list_entries<Kind::history>},
      Route{"GET", "/v1/sandboxes/{name}/attachments", "cursor limit", list_entries<Kind::files>},
      Route{"PUT", "/v1/sandboxes/{name}/attachments/{file}", "", attach},
      Route{"DELETE", "/v1/sandboxes/{name}/attachments/{file}", "", detach},
  };
  return routes;
}

}  // namespace berth::api
