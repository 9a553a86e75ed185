#pragma once

#include <array>

#include "workspace/sync.hpp"

// An agent is a name that has two workspaces, its memory and its skills, which all its sandboxes
// share.
namespace berth::workspace {

inline constexpr std::array agent_folders{Kind::memory, Kind::skills};

// In the order of `folder_policies`.
enum class Policy : std::uint8_t { read_only, write, review };

std::string_view name_of(Policy policy);
std::optional<Policy> parse_policy(std::string_view name);
Policy policy_of(const Workspace& workspace);

struct FolderSettings {
  std::optional<Policy> policy;
  std::optional<std::int64_t> max_bytes;
};

// Makes the agent if need be. What is not given stays as it is.
Result<> configure_agent(Repository& repository, const std::string& owner, const std::string& agent,
                         const std::array<FolderSettings, agent_folders.size()>& settings);
// Refuses one that a sandbox uses.
Result<> remove_agent(Repository& repository, const std::string& owner, const std::string& agent);
// In the order of `agent_folders`. One that has never been used is a draft.
Result<std::vector<Workspace>> find_agent(Repository& repository, const std::string& owner,
                                          const std::string& agent);
// The first names after `after`.
Result<std::vector<std::string>> agent_names(Repository& repository, const std::string& owner,
                                             const std::string& after, std::size_t limit);

using Proposal = store::ProposalRecord;

// The changes of this sandbox that wait for review.
Result<std::optional<Proposal>> open_proposal(Repository& repository, const Binding& binding);
// With the key of the workspace that it is for.
Result<std::pair<Key, Proposal>> find_proposal(Repository& repository, const std::string& owner,
                                               const std::string& agent, const std::string& id);

enum class Decision : std::uint8_t { approve, reject };

// Either way, the sandbox that proposed it then gets the head.
Result<Synced> decide(Repository& repository, const std::string& owner, const std::string& agent,
                      const std::string& id, Decision decision);

// Takes the sandbox's changes as the policy allows, and gives it those of the others.
Result<Synced> sync_agent_folder(Repository& repository, const Binding& binding,
                                 RemoteFolder& folder, const SyncRequest& request);

}  // namespace berth::workspace
