#include <array>

#include "api/rest/build_views.hpp"
#include "api/rest/call.hpp"
#include "api/rest/requests.hpp"
#include "base/text.hpp"

namespace berth::api {
namespace {

using broker::Build;

constexpr std::uint64_t max_log_wait_ms = 60'000;

Result<Build::Handle> build_of(const Call& call) {
  return call.broker.context.builds.find(call.owner, call.path_value("id"));
}

Async<Result<>> reply_with(Call& call, const Build& build) {
  co_return co_await call.reply(build.is_over() ? 200 : 202, view_of(build));
}

Async<Result<>> request(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const json::Value* profile = fields.value("profile");
  const auto reference = fields.text("pull");
  const auto name = fields.text("name");
  const auto provider = reference ? fields.text("provider") : std::nullopt;
  const bool is_forced = fields.boolean("rebuild").value_or(false);
  CO_TRY(fields.finish());
  if ((profile != nullptr) == reference.has_value()) {
    co_return fail(Errc::invalid_request,
                   R"(give either a "profile" to build, or an image to "pull")");
  }
  broker::ImageBuilds& builds = call.broker.image_builds;
  if (reference) {
    const std::string where = provider.value_or(call.broker.context.policy.default_provider);
    const auto build = CO_TRY(
        co_await builds.request_pull(call.caller(), *reference, name.value_or(*reference), where));
    co_return co_await reply_with(call, *build);
  }
  const SandboxRequest spec = CO_TRY(read_sandbox_request(*profile, "profile."));
  const auto reuse = is_forced ? broker::Reuse::nothing_finished : broker::Reuse::ready;
  const auto build = CO_TRY(co_await builds.request(call.caller(), spec, name.value_or(""), reuse));
  co_return co_await reply_with(call, *build);
}

Async<Result<>> list_builds(Call& call) {
  Page page = CO_TRY(Page::of(call));
  const auto agent = call.query_value("agent");
  std::map<std::string, Build::Handle> newest_first;
  for (const Build::Handle& build : call.broker.context.builds.list(call.owner)) {
    if (agent && build->record.agent != *agent) continue;
    newest_first[format("{:020} {}", INT64_MAX - build->record.created_ms, build->record.id)] =
        build;
  }
  for (const auto& [key, build] : newest_first) page.offer(key, [&] { return view_of(*build); });
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> inspect_build(Call& call) {
  co_return co_await call.reply(200, view_of(*CO_TRY(build_of(call))));
}

Async<Result<>> receive_context(Call& call) {
  const Build::Handle build = CO_TRY(build_of(call));
  CO_TRY(co_await call.broker.image_builds.receive_context(build, call.body_source()));
  co_return co_await reply_with(call, *build);
}

Async<Result<>> read_log(Call& call) {
  const Build::Handle build = CO_TRY(build_of(call));
  const auto offset = CO_TRY(call.number("offset", 0, 0, INT64_MAX));
  const auto deadline =
      Clock::now() + Milliseconds(CO_TRY(call.number("waitMs", 0, 0, max_log_wait_ms)));
  for (;;) {
    // Taken before the log is read, so that a build which is over has no more to say.
    const std::uint64_t revision = build->revision;
    const bool is_over = build->is_over();
    json::Object view{{"build", view_of(*build)}};
    std::string text = CO_TRY(co_await build->read_log(offset));
    const std::size_t unfinished = unfinished_utf8_length(text);
    if (!is_over || unfinished < text.size()) text.resize(text.size() - unfinished);
    if (text.empty() && !is_over &&
        co_await build->changed.until([&] { return build->revision != revision; }, deadline)) {
      continue;
    }
    json::set_text(view, "text", text);
    view.insert({{"nextOffset", offset + text.size()}, {"ended", is_over && text.empty()}});
    co_return co_await call.reply(200, std::move(view));
  }
}

Async<Result<>> cancel(Call& call) {
  const Build::Handle build = CO_TRY(build_of(call));
  build->abort({Errc::conflict, "it was cancelled"});
  co_await build->changed.until([&] { return build->is_over(); });
  co_return co_await reply_with(call, *build);
}

Async<Result<>> list_cleanups(Call& call) {
  Page page = CO_TRY(Page::of(call));
  for (const auto& cleanup : call.broker.context.cleanups.list(call.owner)) {
    page.offer(cleanup.record.artifact, [&] { return view_of(cleanup); });
  }
  co_return co_await call.reply(200, page.finish());
}

Async<Result<>> request_prebuild(Call& call) {
  const auto profile =
      CO_TRY(call.broker.context.profiles.require(call.owner, call.path_value("agent")));
  const auto build = CO_TRY(co_await call.broker.prebuilds.request(profile));
  co_return co_await reply_with(call, *build);
}

}  // namespace

std::span<const Route> build_routes() {
  static constexpr std::array routes{
      Route{"POST", "/v1/builds", "", request},
      Route{"GET", "/v1/builds", "agent cursor limit", list_builds},
      Route{"GET", "/v1/builds/{id}", "", inspect_build},
      Route{"PUT", "/v1/builds/{id}/context", "", receive_context},
      Route{"GET", "/v1/builds/{id}/log", "offset waitMs", read_log, false, true},
      Route{"POST", "/v1/builds/{id}/cancel", "", cancel},
      Route{"GET", "/v1/cleanups", "cursor limit", list_cleanups},
      Route{"POST", "/v1/agents/{agent}/prebuild", "", request_prebuild},
  };
  return routes;
}

}  // namespace berth::api
