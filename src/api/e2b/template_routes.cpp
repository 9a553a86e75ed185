#include <algorithm>
#include <array>

#include "api/e2b/building.hpp"
#include "api/e2b/drafts.hpp"
#include "api/e2b/recipe.hpp"
#include "api/e2b/templates.hpp"

// The control API's routes for templates: the state of their builds, and their tags.
namespace berth::api::e2b {
namespace {

using broker::Build;
using broker::BuildState;
using store::TemplateRecord;

constexpr std::size_t max_lines_in_reply = 1000;
constexpr std::size_t lines_in_reason = 10;

// Gives `take` each line from the byte `offset` on, until it returns false. Returns where that line
// begins, or else the end.
Async<Result<std::uint64_t>> read_lines(const Build& build, std::uint64_t offset,
                                        std::function<bool(std::string_view)> take) {
  const bool is_whole = build.is_over();
  std::string unread;
  for (bool is_at_end = false; !is_at_end;) {
    const std::string piece = CO_TRY(co_await build.read_log(offset + unread.size()));
    is_at_end = piece.empty();
    unread += piece;
    std::string_view rest = unread;
    while (rest.contains('\n') || (is_at_end && is_whole && !rest.empty())) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      if (!take(line)) co_return offset;
      const std::size_t size = std::min(rest.size(), line.size() + 1);
      rest.remove_prefix(size);
      offset += size;
    }
    unread = std::string(rest);
  }
  co_return offset;
}

Async<Result<json::Object>> reason_of(const Build& build) {
  std::string step = "base";
  std::deque<std::string> last_lines;
  CO_TRY(co_await read_lines(build, 0, [&](std::string_view line) {
    if (line.starts_with(step_mark) && parse_number<unsigned>(line.substr(step_mark.size()))) {
      step = line.substr(step_mark.size());
      last_lines.clear();
    }
    last_lines.emplace_back(line.substr(0, kib));
    if (last_lines.size() > lines_in_reason) last_lines.pop_front();
    return true;
  }));
  std::string message = build.record.error;
  for (const std::string& line : last_lines) message += "\n" + line;
  co_return json::Object{{"message", to_utf8(message)},
                         {"step", build.record.phase == "verify" ? "finalize" : step}};
}

Async<Result<>> report_build(Call& call) {
  const std::string& id = call.path_value("build");
  json::Object status{{"templateID", to_utf8(call.path_value("template"))},
                      {"buildID", to_utf8(id)},
                      {"status", "waiting"},
                      {"logs", json::Array{}},
                      {"logEntries", json::Array{}}};
  if (call.drafts.find(call.owner, id) != nullptr)
    co_return co_await call.reply(200, std::move(status));
  const auto tags = CO_TRY(co_await tags_of(call, call.path_value("template")));
  const auto tag = std::ranges::find(tags, id, &TemplateRecord::id);
  if (tag == tags.end())
    co_return fail(Errc::not_found, "the build {} was not found; a later one may have replaced it",
                   quote(id));
  const Build::Handle build = CO_TRY(call.broker.context.builds.find(call.owner, tag->build));

  const BuildState state = build->record.state;
  status["status"] = build->is_over() ? "ready" : "building";
  if (state == BuildState::failed) {
    status["status"] = "error";
    status["reason"] = CO_TRY(co_await reason_of(*build));
  }

  const std::uint64_t first = CO_TRY(call.number("logsOffset", 0, 0, INT64_MAX));
  const std::size_t limit = CO_TRY(call.number("limit", max_lines_in_reply, 1, max_lines_in_reply));
  auto [number, offset] = call.drafts.bookmarks[id];
  if (number > first) number = offset = 0;
  json::Array& entries = status["logEntries"].get_array();
  const std::string time = format_time(build->record.created_ms);  // The log has no times.
  offset = CO_TRY(co_await read_lines(*build, offset, [&](std::string_view line) {
    if (entries.size() == limit) return false;
    if (number++ >= first)
      entries.emplace_back(
          json::Object{{"timestamp", time}, {"level", "info"}, {"message", to_utf8(line)}});
    return true;
  }));
  call.drafts.bookmarks[id] = {number, offset};
  co_return co_await call.reply(200, std::move(status));
}

Async<Result<std::vector<TemplateRecord>>> usable_tags(Call& call, const std::string& name) {
  std::vector<TemplateRecord> usable;
  for (TemplateRecord& tag : CO_TRY(co_await tags_of(call, name))) {
    if (is_usable(call.broker, tag) &&
        std::ranges::count(usable, tag.tag, &TemplateRecord::tag) == 0)
      usable.push_back(std::move(tag));
  }
  if (!usable.empty()) co_return usable;
  co_return fail(Errc::not_found, "the template {} was not found", quote(name));
}

Async<Result<>> look_up(Call& call) {
  const std::string& reference = call.path_value("template");
  const std::string name = lower_case(reference.substr(0, reference.find(':')));
  const auto found = co_await find_template(call, reference);
  if (!found && (reference.contains(':') || !co_await usable_tags(call, name))) CO_TRY(found);
  co_return co_await call.reply(200,
                                json::Object{{"templateID", name}, {"public", is_built_in(name)}});
}

Async<Result<>> list_tags(Call& call) {
  json::Array tags;
  for (const TemplateRecord& tag :
       CO_TRY(co_await usable_tags(call, lower_case(call.path_value("template"))))) {
    tags.emplace_back(json::Object{
        {"tag", tag.tag}, {"buildID", tag.id}, {"createdAt", format_time(tag.tagged_ms)}});
  }
  co_return co_await call.reply(200, std::move(tags));
}

Async<Result<>> assign_tags(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const std::string target = fields.text("target").value_or("");
  std::vector<std::string> tags = fields.list_of_text("tags");
  if (tags.empty()) fields.reject("tags", "a list of at least one tag");
  CO_TRY(fields.finish());
  TemplateRecord record = CO_TRY(co_await find_template(call, target)).built;
  if (record.build.empty())
    co_return not_supported("tagging a snapshot or a built-in template", "build one from it");
  for (std::string& tag : tags) {
    if (tag.starts_with(record.name + ":")) tag.erase(0, record.name.size() + 1);
    CO_TRY(validate_tag(tag));
  }
  record.tagged_ms = unix_time_ms();
  CO_TRY(co_await call.broker.context.with_store([&](store::Store& store) {
    return store.catalog().transaction([&]() -> Result<> {
      TRY(check_room_for_tags(store, record, tags));
      for (const std::string& tag : tags) {
        record.tag = tag;
        TRY(store.put(record));
      }
      return {};
    });
  }));
  CO_TRY(co_await tidy_template(call.broker, call.owner, record.name));
  co_return co_await call.reply(
      201, json::Object{{"buildID", record.id}, {"tags", json::Array(tags.begin(), tags.end())}});
}

Async<Result<>> remove_tags(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  const std::string name = lower_case(fields.text("name").value_or(""));
  const std::vector<std::string> tags = fields.list_of_text("tags");
  CO_TRY(fields.finish());
  CO_TRY(co_await usable_tags(call, name));
  CO_TRY(co_await tidy_template(call.broker, call.owner, name, [&](const TemplateRecord& tag) {
    return std::ranges::count(tags, tag.tag) > 0;
  }));
  co_return co_await call.reply_empty();
}

Async<Result<>> remove(Call& call) {
  const std::string& reference = call.path_value("template");
  if (const Handle snapshot = find_snapshot(call, reference)) {
    CO_TRY(co_await call.broker.sandboxes.remove(snapshot));
  } else if (const std::string name = lower_case(reference);
             !CO_TRY(co_await tags_of(call, name)).empty()) {
    CO_TRY(co_await tidy_template(call.broker, call.owner, name,
                                  [](const TemplateRecord& /*any*/) { return true; }));
  } else {
    co_return fail(Errc::not_found, "the snapshot or template {} was not found", quote(reference));
  }
  co_return co_await call.reply_empty();
}

}  // namespace

std::span<const Route> template_routes() {
  static constexpr std::array routes{
      Route{"POST", "/v3/templates", "", announce_build},
      Route{"GET", "/templates/{template}/files/{hash}", "", offer_upload},
      Route{"PUT", "/templates/uploads/{token}", "", receive_upload, Manner::control, true},
      Route{"POST", "/v2/templates/{template}/builds/{build}", "", begin_build},
      Route{"GET", "/templates/{template}/builds/{build}/status", "logsOffset limit", report_build},
      Route{"GET", "/templates/aliases/{template}", "", look_up},
      Route{"GET", "/templates/{template}/tags", "", list_tags},
      Route{"POST", "/templates/tags", "", assign_tags},
      Route{"DELETE", "/templates/tags", "", remove_tags},
      Route{"DELETE", "/templates/{template}", "", remove},
  };
  return routes;
}

}  // namespace berth::api::e2b
