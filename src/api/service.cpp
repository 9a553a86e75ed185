#include "api/service.hpp"

#include "api/e2b/service.hpp"
#include "api/preview/preview.hpp"
#include "api/rest/service.hpp"
#include "api/routing.hpp"

namespace berth::api {
namespace {

Async<> handle_preview(broker::Broker& broker, http::Exchange& exchange, broker::Preview preview) {
  const auto served = co_await serve_preview(broker, exchange, preview);
  if (!served && exchange.status() == 0) co_await refuse(exchange, served.error());
  record_preview(broker.context, exchange.status());
}

Async<> handle_page(const broker::Context& context, const console::Pages& pages,
                    http::Exchange& exchange) {
  const auto served = co_await pages.serve(context, exchange);
  if (!served && exchange.status() == 0) co_await refuse(exchange, served.error());
}

}  // namespace

http::Service make_service(broker::Broker& broker, const console::Pages& pages) {
  const auto e2b = std::make_shared<e2b::Service>(broker);
  const auto handle = [&broker, &pages, e2b](http::Exchange& exchange) {
    auto preview = preview_at(broker.context.preview_site, header_of(exchange.request(), "Host"));
    if (e2b->claims(exchange.request(), preview)) return e2b->serve(exchange, std::move(preview));
    if (preview) return handle_preview(broker, exchange, std::move(*preview));
    if (console::Pages::claims(exchange.request()))
      return handle_page(broker.context, pages, exchange);
    return serve_rest(broker, exchange);
  };
  return {.handle = handle, .refuse = refuse};
}

}  // namespace berth::api
