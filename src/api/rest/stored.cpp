#include "api/rest/stored.hpp"

#include "api/rest/workspace_views.hpp"
#include "workspace/patch.hpp"

namespace berth::api {

using async::Lane;

workspace::Key key_of(const Call& call) {
  return {call.owner, call.path_value("workspace")};
}

Result<workspace::Reference> reference_of(const Call& call, std::string_view parameter) {
  workspace::Reference reference{key_of(call)};
  if (call.query_value(parameter)) reference.version = TRY(call.number(parameter, 0, 0, INT64_MAX));
  return reference;
}

tree::Source blocking_body(Call& call) {
  return [&call] { return async::wait_for([&] { return call.exchange.read_some(); }); };
}

Async<Result<>> stream_reply(Call& call, const http::Response& response, http::BodyLength length,
                             const std::function<Result<>(const tree::Sink&)>& produce) {
  http::Exchange& exchange = call.exchange;
  const auto write = [&](std::string_view bytes) -> Async<Result<>> {
    if (exchange.status() == 0) CO_TRY(co_await exchange.begin(response, length));
    co_return co_await exchange.write(bytes);
  };
  const auto place = co_await call.broker.context.share_of(call.owner).transfers.enter();
  CO_TRY(co_await async::offload(Lane::transfer, [&] {
    return produce(
        [&](std::string_view bytes) { return async::wait_for([&] { return write(bytes); }); });
  }));
  if (exchange.status() == 0) co_return co_await exchange.respond(response);
  co_return co_await exchange.finish();
}

Async<Result<>> reply_with_changes(Call& call, const tree::Side& before, const tree::Side& after) {
  Page page = CO_TRY(Page::of(call));
  std::string after_path = page.after();
  std::ranges::replace(after_path, '\0', '/');
  const auto offer = [&](const std::string& path, const tree::Pair& change) -> Result<bool> {
    page.offer(tree::order_key(path), [&] { return view_of(path, change); });
    return !page.is_over();
  };
  CO_TRY(co_await async::offload(Lane::blocking,
                                 [&] { return tree::compare(before, after, offer, after_path); }));
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> reply_with_patch(Call& call, const tree::Side& before, const tree::Side& after) {
  const http::Response response{200, {{"Content-Type", "text/x-diff"}}};
  co_return co_await stream_reply(call, response, std::nullopt, [&](const tree::Sink& sink) {
    return workspace::write_patch(before, after, sink);
  });
}

}  // namespace berth::api
