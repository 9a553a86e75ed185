#include <array>

#include "api/rest/build_views.hpp"
#include "api/rest/stored.hpp"
#include "api/rest/workspace_views.hpp"
#include "base/text.hpp"
#include "profile/fields.hpp"

namespace berth::api {
namespace {

using workspace::agent_folders;
using workspace::Decision;
using workspace::Repository;

Result<json::Object> describe_agent(Repository& repository, const std::string& owner,
                                    const std::string& agent) {
  json::Object view{{"name", agent}};
  for (const workspace::Workspace& folder : TRY(find_agent(repository, owner, agent))) {
    const workspace::Version head = TRY(repository.version_of(folder));
    view[name_of(workspace::kind_of(folder.key))] =
        json::Object{{"workspace", folder.key.name},
                     {"policy", name_of(workspace::policy_of(folder))},
                     {"maxBytes", repository.quota_of(folder).bytes},
                     {"version", head.number},
                     {"files", head.tree.totals.entries},
                     {"sizeBytes", head.tree.totals.bytes},
                     {"pendingChanges", TRY(repository.catalog.proposals(folder.key)).size()}};
  }
  return view;
}

void add_deployment(const Call& call, json::Object& view) {
  const auto profile =
      call.broker.context.profiles.find(call.owner, std::string(view["name"].get_string()));
  if (!profile) return;
  view["deployedAt"] = format_time(profile->deployed_ms);
  view["prebuild"] = view_of_prebuilds(call.broker, *profile);
}

Async<Result<>> list_agents(Call& call) {
  Page page = CO_TRY(Page::of(call));
  CO_TRY(co_await with_repository(call, [&](Repository& repository) -> Result<> {
    for (const auto& name :
         TRY(agent_names(repository, call.owner, page.after(), page.limit() + 1))) {
      if (auto view = describe_agent(repository, call.owner, name))
        page.offer(name, [&] { return *view; });
    }
    return {};
  }));
  json::Object listing = page.finish();
  for (json::Value& item : listing["items"].get_array()) add_deployment(call, item.get_object());
  co_return co_await call.reply(200, std::move(listing));
}

Async<Result<>> inspect_agent(Call& call) {
  auto view = CO_TRY(co_await with_repository(call, [&](Repository& repository) {
    return describe_agent(repository, call.owner, call.path_value("agent"));
  }));
  add_deployment(call, view);
  co_return co_await call.reply(200, std::move(view));
}

Result<workspace::FolderSettings> read_folder_settings(const json::Value& value,
                                                       std::string_view folder) {
  Fields fields(value, format("{}.", folder));
  const auto name = fields.text("policy");
  const workspace::FolderSettings settings{workspace::parse_policy(name.value_or("")),
                                           fields.integer("maxBytes", 1, INT64_MAX)};
  if (name && !settings.policy) fields.reject("policy", "read-only, write or review");
  TRY(fields.finish());
  return settings;
}

Async<Result<>> configure(Call& call) {
  const json::Value body = CO_TRY(co_await call.json_body());
  Fields fields(body);
  std::array<workspace::FolderSettings, agent_folders.size()> settings;
  for (std::size_t index = 0; index < settings.size(); ++index) {
    const std::string_view folder = name_of(agent_folders.at(index));
    if (const auto* value = fields.value(folder)) {
      settings.at(index) = CO_TRY(read_folder_settings(*value, folder));
    }
  }
  CO_TRY(fields.finish());
  CO_TRY(co_await with_repository(call, [&](Repository& repository) {
    return configure_agent(repository, call.owner, call.path_value("agent"), settings);
  }));
  co_return co_await inspect_agent(call);
}

Async<Result<>> remove_agent(Call& call) {
  CO_TRY(co_await call.broker.remove_agent(call.owner, call.path_value("agent")));
  co_return co_await call.reply_empty();
}

Async<Result<>> list_changes(Call& call) {
  Page page = CO_TRY(Page::of(call));
  std::map<std::string, json::Object> oldest_first;
  CO_TRY(co_await with_repository(call, [&](Repository& repository) -> Result<> {
    for (const auto& folder : TRY(find_agent(repository, call.owner, call.path_value("agent")))) {
      for (const auto& proposal : TRY(repository.catalog.proposals(folder.key))) {
        oldest_first[format("{:020} {}", proposal.created_ms, proposal.id)] =
            view_of(folder.key, proposal);
      }
    }
    return {};
  }));
  for (const auto& [key, view] : oldest_first) page.offer(key, [&] { return view; });
  co_return co_await call.reply(200, page.finish());
}

template <auto Reply>
Async<Result<>> compare_change(Call& call) {
  workspace::Proposal proposal;
  const auto view =
      CO_TRY(co_await with_repository(call, [&](Repository& repository) -> Result<workspace::View> {
        workspace::Key key;
        std::tie(key, proposal) = TRY(
            find_proposal(repository, call.owner, call.path_value("agent"), call.path_value("id")));
        return repository.open({key});
      }));
  view.objects->hold(proposal.base);
  view.objects->hold(proposal.tree);
  co_return co_await Reply(call, {*view.objects, proposal.base}, {*view.objects, proposal.tree});
}

template <Decision Verdict>
Async<Result<>> decide(Call& call) {
  broker::FolderReport report;
  CO_TRY(co_await with_repository(call, [&](Repository& repository) -> Result<> {
    const std::string& agent = call.path_value("agent");
    const std::string& id = call.path_value("id");
    report.binding.key = TRY(find_proposal(repository, call.owner, agent, id)).first;
    report.synced = TRY(workspace::decide(repository, call.owner, agent, id, Verdict));
    return {};
  }));
  co_return co_await call.reply(200, view_of(broker::Report{{report}}));
}

}  // namespace

std::span<const Route> agent_routes() {
  static constexpr std::array routes{
      Route{"GET", "/v1/agents", "cursor limit", list_agents},
      Route{"GET", "/v1/agents/{agent}", "", inspect_agent},
      Route{"PUT", "/v1/agents/{agent}", "", configure},
      Route{"DELETE", "/v1/agents/{agent}", "", remove_agent},
      Route{"GET", "/v1/agents/{agent}/changes", "cursor limit", list_changes},
      Route{"GET", "/v1/agents/{agent}/changes/{id}/diff", "cursor limit",
            compare_change<reply_with_changes>},
      Route{"GET", "/v1/agents/{agent}/changes/{id}/patch", "", compare_change<reply_with_patch>},
      Route{"POST", "/v1/agents/{agent}/changes/{id}/approve", "", decide<Decision::approve>},
      Route{"POST", "/v1/agents/{agent}/changes/{id}/reject", "", decide<Decision::reject>},
  };
  return routes;
}

}  // namespace berth::api
