#include "workspace/agents.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "profile/profile.hpp"
#include "workspace/upkeep.hpp"

namespace berth::workspace {

std::string_view name_of(Policy policy) {
  return folder_policies.at(std::to_underlying(policy));
}

std::optional<Policy> parse_policy(std::string_view name) {
  return parse_enum<Policy>(folder_policies, name);
}

Policy policy_of(const Workspace& workspace) {
  return parse_policy(workspace.policy).value_or(Policy::read_only);
}

Result<> configure_agent(Repository& repository, const std::string& owner, const std::string& agent,
                         const std::array<FolderSettings, agent_folders.size()>& settings) {
  TRY(validate_plain_name("an agent's name", agent));
  const std::uint64_t ceiling = repository.options.agent_quota.bytes;
  return repository.catalog.transaction([&]() -> Result<> {
    for (std::size_t index = 0; const auto& [policy, max_bytes] : settings) {
      const Key key = key_for(owner, agent_folders.at(index++), agent);
      Workspace workspace = TRY(repository.catalog.workspace(key)).value_or(repository.draft(key));
      if (max_bytes && std::cmp_greater(*max_bytes, ceiling)) {
        return fail(Errc::invalid_request,
                    "maxBytes may be {} at most; the operator can raise agents.max_size in "
                    "berth.yaml",
                    ceiling);
      }
      if (policy) workspace.policy = name_of(*policy);
      if (max_bytes) workspace.max_bytes = max_bytes;
      TRY(repository.catalog.put(workspace));
    }
    return {};
  });
}

Result<std::vector<Workspace>> find_agent(Repository& repository, const std::string& owner,
                                          const std::string& agent) {
  std::vector<Workspace> folders;
  bool exists = false;
  for (const Kind kind : agent_folders) {
    const Key key = key_for(owner, kind, agent);
    const auto found = TRY(repository.catalog.workspace(key));
    exists = exists || found;
    folders.push_back(found.value_or(repository.draft(key)));
  }
  if (exists) return folders;
  return fail(Errc::not_found, "there is no agent {}; `berth agent ls` lists them", quote(agent));
}

Result<> remove_agent(Repository& repository, const std::string& owner, const std::string& agent) {
  std::vector<Workspace> folders;
  TRY(repository.freeing_transaction([&]() -> Result<> {
    folders = TRY(find_agent(repository, owner, agent));
    for (const Workspace& folder : folders) {
      if (const auto user = TRY(repository.catalog.any_checkout(folder.key))) {
        return fail(Errc::workspace_in_use,
                    "the sandbox {} belongs to the agent {}; remove it first", quote(user->sandbox),
                    quote(agent));
      }
      TRY(repository.erase(folder));
    }
    return {};
  }));
  for (const Workspace& folder : folders) clear_if_abandoned(repository, folder.pool);
  return {};
}

Result<std::vector<std::string>> agent_names(Repository& repository, const std::string& owner,
                                             const std::string& after, std::size_t limit) {
  std::set<std::string> names;
  for (const Kind kind : agent_folders) {
    for (const Workspace& folder :
         TRY(repository.catalog.workspaces(key_for(owner, kind, after), limit))) {
      if (folder.key.owner == owner && kind_of(folder.key) == kind) {
        names.insert(short_name(folder.key));
      }
    }
  }
  std::vector<std::string> first(names.begin(), names.end());
  first.resize(std::min(first.size(), limit));
  return first;
}

}  // namespace berth::workspace
