#include "api/rest/build_views.hpp"

#include "base/text.hpp"

namespace berth::api {

json::Object view_of(const broker::Build& build) {
  const store::BuildRecord& record = build.record;
  json::Object view{{"id", record.id},
                    {"kind", name_of(record.kind)},
                    {"state", name_of(record.state)},
                    {"provider", record.provider},
                    {"fingerprint", record.fingerprint},
                    {"needsContext", build.awaits_context},
                    {"createdAt", format_time(record.created_ms)}};
  for (const auto& [key, text] :
       {std::pair("agent", record.agent), std::pair("image", record.image),
        std::pair("phase", record.phase), std::pair("error", record.error)}) {
    if (!text.empty()) view[key] = to_utf8(text);
  }
  if (record.started_ms != 0) view["startedAt"] = format_time(record.started_ms);
  if (record.finished_ms != 0) view["finishedAt"] = format_time(record.finished_ms);
  if (!record.commits.empty()) {
    json::Array& commits = view["commits"].emplace_array();
    for (const std::string_view commit : split(trim(record.commits), '\n'))
      commits.emplace_back(commit);
  }
  return view;
}

json::Object view_of(const broker::Cleanups::Entry& cleanup) {
  const auto& [record, obstacle, is_being_tried] = cleanup;
  json::Object view{{"name", record.name},
                    {"provider", record.provider},
                    {"since", format_time(record.since_ms)},
                    {"inUse", obstacle && obstacle->code == Errc::conflict}};
  if (obstacle) view["obstacle"] = to_utf8(obstacle->message);
  return view;
}

json::Object view_of_prebuilds(const broker::Broker& broker, const store::ProfileRecord& profile) {
  const auto [is_paused, serving, newest] = broker.prebuilds.status_of(profile);
  json::Object view{{"enabled", profile.prebuilds}, {"paused", is_paused}};
  if (serving) view["serving"] = view_of(*serving);
  if (newest) view["newest"] = view_of(*newest);
  json::Array& notes = view["notes"].emplace_array();
  const broker::Context& context = broker.context;
  const auto admitted = context.builds.check_admitted(
      profile.spec.provider.value_or(context.policy.default_provider));
  if (!admitted && !profile.spec.repositories.empty()) {
    notes.emplace_back(format("{}. Until then sandboxes start from their image and run setup.sh",
                              admitted.error().message));
  }
  return view;
}

json::Object view_of_hooks(const broker::Sandbox& sandbox) {
  json::Array runs;
  bool has_failed = false;
  for (const store::HookRun& run : sandbox.hooks().runs()) {
    json::Object view{
        {"phase", run.phase}, {"repository", run.repository}, {"durationMs", run.duration_ms}};
    if (!run.failure.empty()) view["failure"] = to_utf8(run.failure);
    has_failed = !run.failure.empty() && run.phase != "fetch";
    json::set_text(view, "log", run.log);
    runs.emplace_back(std::move(view));
  }
  const store::HooksRecord& hooks = sandbox.record().hooks;
  const char* state = has_failed ? "failed" : "done";
  const bool has_yet_to_run = runs.empty() && !sandbox.spec().repositories.empty();
  json::Object view{{"state", hooks.is_pending || has_yet_to_run ? "pending" : state},
                    {"steps", std::move(runs)}};
  if (!hooks.prebuild.empty()) view["prebuild"] = hooks.prebuild;
  return view;
}

}  // namespace berth::api
