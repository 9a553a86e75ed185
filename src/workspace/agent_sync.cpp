#include <algorithm>

#include "base/random.hpp"
#include "base/text.hpp"
#include "tree/audit.hpp"
#include "tree/compare.hpp"
#include "workspace/agents.hpp"

// A sandbox's checkout is the base of a three-way merge. Before a sandbox is sent the head, that is
// recorded as `offered`, so what arrives of an update that fails is not taken for the sandbox's
// own.
namespace berth::workspace {
namespace {

using store::CheckoutRecord;
using tree::Tree;

constexpr std::size_t max_proposals = 1000;

// The first of them. A folder that only holds changes is not one itself.
Result<std::vector<std::string>> changed_paths(Session& objects, const Tree& before,
                                               const Tree& after) {
  std::vector<std::string> paths;
  TRY(tree::compare({objects, before}, {objects, after},
                    [&](const std::string& path, const tree::Pair& /*change*/) -> Result<bool> {
                      if (!paths.empty() && path.starts_with(paths.back() + "/")) paths.pop_back();
                      paths.push_back(path);
                      return paths.size() < tree::max_listed_paths;
                    }));
  return paths;
}

std::string summary_of(const std::vector<tree::Conflict>& conflicts) {
  if (conflicts.empty()) return "";
  return format("conflict in {}{}", quote(conflicts[0].path),
                conflicts.size() > 1 ? format(" and {} more", conflicts.size() - 1) : "");
}

// Merges, and checks the result. It is durable, though nothing refers to it yet.
Result<tree::Merged> merge_within(Session& objects, const Tree& base, const Tree& changed,
                                  const Tree& head, const std::string& author,
                                  const tree::Totals& quota) {
  tree::Merged merged = TRY(tree::merge(objects, base, changed, head, author));
  // One that is over a limit that was lowered may shrink.
  const tree::Totals limit{std::max(quota.entries, head.totals.entries),
                           std::max(quota.bytes, head.totals.bytes)};
  TRY(tree::audit(objects, merged.tree, head, limit));
  TRY(objects.flush());
  return merged;
}

class AgentSync {
 public:
  AgentSync(Repository& repository, const Binding& binding, RemoteFolder& folder,
            const SyncRequest& request, Workspace workspace)
      : repository_(repository),
        binding_(binding),
        folder_(folder),
        request_(request),
        workspace_(std::move(workspace)),
        objects_(repository.pools.open(workspace_.pool)) {}

  Result<Synced> run() {
    const auto done = policy_of(workspace_) == Policy::read_only ? undo_changes() : take_changes();
    if (!done && done.error().code != Errc::quota_exceeded) return Failure(done.error());
    if (!done) TRY(refuse_as_too_large(done.error()));
    synced_.version = head_.number;
    synced_.totals = head_.tree.totals;
    synced_.stored_bytes = objects_.stored_bytes();
    return std::move(synced_);
  }

 private:
  Result<> read_rows() {
    return repository_.catalog.transaction([&]() -> Result<> {
      workspace_ = TRY(repository_.find_again(workspace_));
      checkout_ = TRY(checkout_of(repository_, binding_));
      head_ = TRY(repository_.version_of(workspace_));
      proposal_ = TRY(open_proposal(repository_, binding_));
      objects_.hold(head_.tree);
      objects_.hold(checkout_.tree);
      objects_.hold(checkout_.offered.value_or(Tree{}));
      return {};
    });
  }

  Result<Tree> base_for(const Tree& found) {
    if (!checkout_.offered) return checkout_.tree;
    return tree::with_arrivals(objects_, checkout_.tree, *checkout_.offered, found);
  }

  Result<> offer_head(const Tree& base, bool will_send) {
    const auto offered = will_send ? std::optional(head_.tree) : std::nullopt;
    if (checkout_.tree == base && checkout_.offered == offered) return {};
    checkout_.tree = base;
    checkout_.offered = offered;
    return repository_.catalog.put(binding_.key, checkout_);
  }

  // Returns what the folder holds.
  Result<Tree> refuse_changes(const std::string& reason) {
    const Tree found = TRY(take_outline(folder_, objects_, repository_.options.quota));
    TRY(read_rows());
    for (auto& path : TRY(changed_paths(objects_, TRY(base_for(found)), found))) {
      synced_.refusals.push_back({std::move(path), reason});
    }
    return found;
  }

  Result<> refuse_as_too_large(const Error& error) {
    TRY(refuse_changes(error.message + "; nothing is saved until enough is deleted"));
    return {};
  }

  Result<> undo_changes() {
    const Tree found = TRY(refuse_changes("the agent's policy is read-only, so it was undone"));
    // What waits for review was written under an earlier policy. It goes on waiting, by itself.
    if (proposal_) {
      proposal_->is_open = false;
      TRY(repository_.catalog.put(binding_.key, *std::exchange(proposal_, std::nullopt)));
    }
    return hand_over(found, head_.tree);
  }

  Result<> take_changes() {
    TRY(read_rows());
    tree::Totals quota = repository_.quota_of(workspace_);
    quota = {std::max(quota.entries, checkout_.tree.totals.entries),
             std::max(quota.bytes, checkout_.tree.totals.bytes)};
    synced_.received = TRY(take_scan(folder_, objects_, checkout_.tree, quota, request_));
    const Tree found = synced_.received.tree;

    auto turn = repository_.lock(binding_.key);
    TRY(read_rows());
    const Tree base = TRY(base_for(found));
    auto [merged, conflicts] = TRY(merge_within(objects_, base, found, head_.tree, binding_.sandbox,
                                                repository_.quota_of(workspace_)));
    synced_.conflicts = std::move(conflicts);
    TRY(repository_.catalog.transaction([&]() -> Result<> {
      workspace_ = TRY(repository_.find_again(workspace_));
      switch (policy_of(workspace_)) {
        case Policy::write: return publish(found, merged);
        case Policy::review: TRY(offer_head(base, found != merged)); return propose(found, merged);
        default: return fail(Errc::conflict, "the agent's policy changed meanwhile; try again");
      }
    }));
    turn.unlock();
    request_.last_scan = found.digest;
    if (synced_.made_version) repository_.announce_change(binding_.key);
    return hand_over(found, merged);
  }

  Result<> withdraw_proposal() {
    const auto proposal = std::exchange(proposal_, std::nullopt);
    return proposal ? repository_.catalog.erase_proposal(binding_.key, proposal->id) : Result<>{};
  }

  Result<> publish(const Tree& found, const Tree& merged) {
    TRY(withdraw_proposal());
    synced_.made_version = merged != head_.tree;
    if (synced_.made_version) {
      head_ = TRY(repository_.add_version(workspace_, {.tree = merged,
                                                       .cause = request_.cause,
                                                       .author = binding_.sandbox,
                                                       .note = summary_of(synced_.conflicts)}));
    }
    return offer_head(found, found != merged);
  }

  // Other changes get another id, so that what is approved is what was read.
  Result<> propose(const Tree& found, const Tree& merged) {
    if (merged == head_.tree) return withdraw_proposal();
    if (!proposal_ || !TRY(changed_paths(objects_, proposal_->tree, found)).empty()) {
      TRY(withdraw_proposal());
      if (TRY(repository_.catalog.proposals(binding_.key)).size() >= max_proposals) {
        return fail(Errc::busy, "{} changes wait for review already; decide on some",
                    max_proposals);
      }
      proposal_ = {random_hex(6), binding_.sandbox,           true, checkout_.tree,
                   found,         repository_.options.clock()};
      TRY(repository_.catalog.put(binding_.key, *proposal_));
    }
    synced_.proposal = proposal_->id;
    return {};
  }

  // `wanted` is the head, with whatever waits for review.
  Result<> hand_over(const Tree& found, const Tree& wanted) {
    if (!TRY(deliver(repository_, folder_, objects_, found, wanted, request_))) return {};
    if (checkout_.tree == head_.tree && checkout_.version == head_.number && !checkout_.offered)
      return {};
    const auto turn = repository_.lock(binding_.key);
    return repository_.catalog.transaction([&]() -> Result<> {
      // A reviewer who has decided meanwhile has set the base.
      const auto proposal = TRY(open_proposal(repository_, binding_));
      if (proposal.has_value() != proposal_.has_value()) return {};
      if (proposal_) {
        proposal_->base = head_.tree;
        proposal_->tree = wanted;
        TRY(repository_.catalog.put(binding_.key, *proposal_));
      }
      return repository_.catalog.put(binding_.key,
                                     CheckoutRecord{binding_.sandbox, head_.number, head_.tree});
    });
  }

  Repository& repository_;
  const Binding& binding_;
  RemoteFolder& folder_;
  const SyncRequest& request_;
  Workspace workspace_;
  Session objects_;

  CheckoutRecord checkout_;
  Version head_;
  std::optional<Proposal> proposal_;
  Synced synced_;
};

}  // namespace

Result<Synced> sync_agent_folder(Repository& repository, const Binding& binding,
                                 RemoteFolder& folder, const SyncRequest& request) {
  return AgentSync(repository, binding, folder, request, TRY(repository.find(binding.key))).run();
}

Result<std::optional<Proposal>> open_proposal(Repository& repository, const Binding& binding) {
  for (Proposal& proposal : TRY(repository.catalog.proposals(binding.key))) {
    if (proposal.is_open && proposal.sandbox == binding.sandbox) return std::move(proposal);
  }
  return std::nullopt;
}

Result<std::pair<Key, Proposal>> find_proposal(Repository& repository, const std::string& owner,
                                               const std::string& agent, const std::string& id) {
  for (const Workspace& folder : TRY(find_agent(repository, owner, agent))) {
    for (Proposal& proposal : TRY(repository.catalog.proposals(folder.key))) {
      if (proposal.id == id) return std::pair(folder.key, std::move(proposal));
    }
  }
  return fail(Errc::not_found,
              "the agent {} has no change {} waiting: it was decided, or its sandbox has changed "
              "more since; `berth agent changes` lists them",
              quote(agent), quote(id));
}

Result<Synced> decide(Repository& repository, const std::string& owner, const std::string& agent,
                      const std::string& id, Decision decision) {
  const Key key = TRY(find_proposal(repository, owner, agent, id)).first;
  const auto turn = repository.lock(key);
  const Proposal proposal = TRY(find_proposal(repository, owner, agent, id)).second;
  Workspace workspace = TRY(repository.find(key));
  View head = TRY(repository.open({key}));

  tree::Merged merged{head.version.tree};
  if (decision == Decision::approve) {
    merged = TRY(merge_within(*head.objects, proposal.base, proposal.tree, head.version.tree,
                              proposal.sandbox, repository.quota_of(workspace)));
  }
  const bool makes_version = merged.tree != head.version.tree;
  TRY(repository.catalog.transaction([&]() -> Result<> {
    workspace = TRY(repository.find_again(workspace));
    // Asked again, since the sandbox may have been removed, and its name taken.
    const bool is_open = TRY(find_proposal(repository, owner, agent, id)).second.is_open;
    if (makes_version) {
      head.version = TRY(repository.add_version(workspace, {.tree = merged.tree,
                                                            .cause = "review",
                                                            .author = proposal.sandbox,
                                                            .note = summary_of(merged.conflicts)}));
    }
    // With the proposal as its base, the sandbox takes any difference from it as the head's doing.
    if (auto checkout = TRY(repository.catalog.checkout(key, proposal.sandbox));
        checkout && is_open) {
      checkout->tree = proposal.tree;
      TRY(repository.catalog.put(key, *checkout));
    }
    TRY(repository.catalog.erase_proposal(key, id));
    return makes_version ? Result<>{} : repository.catalog.mark_untidy(workspace.pool);
  }));
  repository.announce_change(key);
  return Synced{.version = head.version.number,
                .totals = head.version.tree.totals,
                .made_version = makes_version,
                .conflicts = std::move(merged.conflicts)};
}

}  // namespace berth::workspace
