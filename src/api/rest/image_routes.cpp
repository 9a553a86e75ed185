#include <array>
#include <map>

#include "api/rest/call.hpp"
#include "api/rest/views.hpp"

namespace berth::api {
namespace {

json::Object host_image_view() {
  return {{"name", host_image}, {"builtIn", true}};
}

Async<Result<>> list_images(Call& call) {
  Page page = CO_TRY(Page::of(call));
  std::map<std::string, broker::Images::Image> by_name{{std::string(host_image), nullptr}};
  for (const auto& image : call.broker.images.list(call.owner)) {
    by_name[format("{} {}", image->name, image->provider)] = image;
  }
  for (const auto& [name, image] : by_name) {
    page.offer(name, [&] { return image ? view_of(*image) : host_image_view(); });
  }
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> inspect_image(Call& call) {
  const std::string& name = call.path_value("image");
  if (name == host_image) co_return co_await call.reply(200, host_image_view());
  const auto images =
      CO_TRY(call.broker.images.find(call.owner, name, call.query_value("provider").value_or("")));
  co_return co_await call.reply(200, view_of(*images.front()));
}

Async<Result<>> import_image(Call& call) {
  CO_TRY(broker::check_archive_size(call.exchange.body_length().value_or(0)));
  const auto provider =
      call.query_value("provider").value_or(call.broker.context.policy.default_provider);
  const auto image = CO_TRY(co_await call.broker.images.import(call.owner, call.path_value("image"),
                                                               provider, call.body_source()));
  co_return co_await call.reply(201, view_of(*image));
}

Async<Result<>> remove_image(Call& call) {
  CO_TRY(co_await call.broker.images.remove(call.owner, call.path_value("image"),
                                            call.query_value("provider").value_or("")));
  co_return co_await call.reply_empty();
}

}  // namespace

std::span<const Route> image_routes() {
  static constexpr std::array routes{
      Route{"GET", "/v1/images", "cursor limit", list_images},
      Route{"GET", "/v1/images/{image}", "provider", inspect_image},
      Route{"PUT", "/v1/images/{image}", "provider", import_image},
      Route{"DELETE", "/v1/images/{image}", "provider", remove_image},
  };
  return routes;
}

}  // namespace berth::api
