#include "api/service.hpp"

#include <algorithm>

#include "api/e2b/service.hpp"
#include "api/preview/preview.hpp"
#include "api/rest/service.hpp"
#include "api/routing.hpp"

namespace berth::api {
namespace {

Async<> handle_preview(broker::Broker& broker, http::Exchange& exchange,
                       std::optional<broker::Preview> preview) {
  if (!preview)
    co_return co_await refuse(
        exchange, {Errc::not_found, "this is not a preview's host; `berth preview` prints one"});
  const auto served = co_await serve_preview(broker, exchange, *preview);
  if (!served && exchange.status() == 0) co_await refuse(exchange, served.error());
  broker.context.metrics.add(broker::Metrics::Name::requests,
                             {{"method", ""},
                              {"route", "preview"},
                              {"status", format("{}xx", std::min(exchange.status() / 100, 5))}});
}

}  // namespace

http::Service make_service(broker::Broker& broker, Door door) {
  const auto e2b = std::make_shared<e2b::Service>(broker, door == Door::secure);
  const auto handle = [&broker, door, e2b](http::Exchange& exchange) {
    auto preview = preview_at(broker.context.preview_site, header_of(exchange.request(), "Host"));
    if (e2b->claims(exchange.request(), preview)) return e2b->serve(exchange, std::move(preview));
    if (preview || door == Door::side) return handle_preview(broker, exchange, std::move(preview));
    return serve_rest(broker, exchange);
  };
  return {.handle = handle, .refuse = refuse};
}

}  // namespace berth::api
