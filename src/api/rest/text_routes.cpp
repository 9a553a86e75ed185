#include <array>

#include "api/rest/call.hpp"
#include "broker/files.hpp"
#include "profile/fields.hpp"

// Files as text: paged reading, editing and searching. The guest does the work itself.
namespace berth::api {
namespace {

using wire::FileAction;

constexpr std::uint64_t default_limit = 1000;
constexpr std::uint64_t max_limit = 100'000;
constexpr std::uint64_t max_context = 100;

Result<wire::StartFileJob> text_job_of(const Call& call, FileAction action) {
  const bool is_search = action == FileAction::glob || action == FileAction::grep;
  return wire::StartFileJob{
      .action = action,
      .path = is_search ? call.query_value("path").value_or(".") : TRY(call.required("path")),
      .user = call.query_value("user").value_or(""),
      .first = TRY(call.number("line", 1, 1, INT64_MAX)),
      .limit = static_cast<std::uint32_t>(TRY(call.number("limit", default_limit, 1, max_limit))),
      .max_bytes = 8 * mib};
}

json::Array lines_view(const std::vector<wire::Line>& lines) {
  json::Array views;
  for (const wire::Line& line : lines) {
    json::Object view;
    if (!line.path.empty()) json::set_text(view, "path", line.path);
    if (line.number != 0) {
      view["line"] = line.number;
      json::set_text(view, "text", line.text);
    }
    if (line.is_cut) view["cut"] = true;
    if (line.is_context) view["context"] = true;
    views.emplace_back(std::move(view));
  }
  return views;
}

Async<Result<wire::Found>> perform_on_text(Call& call, wire::StartFileJob job) {
  const auto sandbox = CO_TRY(call.sandbox());
  co_return co_await run_text_job(*sandbox, std::move(job));
}

Async<Result<>> read_lines(Call& call) {
  auto job = CO_TRY(text_job_of(call, FileAction::read_lines));
  const wire::Found found = CO_TRY(co_await perform_on_text(call, std::move(job)));
  co_return co_await call.reply(200, json::Object{{"items", lines_view(found.lines)},
                                                  {"more", found.more},
                                                  {"totalLines", found.count}});
}

Async<Result<>> edit(Call& call) {
  auto job = CO_TRY(text_job_of(call, FileAction::edit));
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const auto new_text = fields.bytes("newText");
  if (!new_text) fields.reject("newText", "given, and may be empty");
  job.edit = {fields.bytes("oldText").value_or(""), new_text.value_or(""),
              fields.boolean("replaceAll").value_or(false)};
  CO_TRY(fields.finish());
  const wire::Found found = CO_TRY(co_await perform_on_text(call, std::move(job)));
  co_return co_await call.reply(
      200, json::Object{{"replacements", found.count}, {"items", lines_view(found.lines)}});
}

template <FileAction Action>
Async<Result<>> search(Call& call) {
  auto job = CO_TRY(text_job_of(call, Action));
  const std::string pattern = CO_TRY(call.required("pattern"));
  job.search = {
      .pattern = Action == FileAction::grep ? pattern : "",
      .glob = Action == FileAction::grep ? call.query_value("glob").value_or("") : pattern,
      .ignores_case = CO_TRY(call.flag("ignoreCase")),
      .with_ignored = CO_TRY(call.flag("withIgnored")),
      .only_paths = CO_TRY(call.flag("onlyPaths")),
      .context = static_cast<std::uint32_t>(CO_TRY(call.number("context", 0, 0, max_context)))};
  const wire::Found found = CO_TRY(co_await perform_on_text(call, std::move(job)));
  co_return co_await call.reply(
      200, json::Object{{"items", lines_view(found.lines)}, {"more", found.more}});
}

}  // namespace

std::span<const Route> text_routes() {
  static constexpr std::array routes{
      Route{"GET", "/v1/sandboxes/{name}/files/lines", "path user line limit", read_lines},
      Route{"POST", "/v1/sandboxes/{name}/files/edit", "path user", edit},
      Route{"GET", "/v1/sandboxes/{name}/files/glob", "path user pattern withIgnored limit",
            search<FileAction::glob>},
      Route{"GET", "/v1/sandboxes/{name}/files/grep",
            "path user pattern glob ignoreCase withIgnored onlyPaths context limit",
            search<FileAction::grep>},
  };
  return routes;
}

}  // namespace berth::api
