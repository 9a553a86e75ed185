#include "base/log.hpp"
#include "broker/broker.hpp"
#include "workspace/agents.hpp"

// What a member's terms mean for all that the member owns.
namespace berth::broker {
namespace {

// With the sandboxes gone, only named workspaces and agents are left.
Result<> remove_workspaces(workspace::Repository& repository, const std::string& owner) {
  for (;;) {
    const auto first = TRY(repository.catalog.workspaces({owner, ""}, 1));
    if (first.empty() || first[0].key.owner != owner) return {};
    const workspace::Key& key = first[0].key;
    const bool is_agents =
        std::ranges::count(workspace::agent_folders, workspace::kind_of(key)) > 0;
    TRY(is_agents ? workspace::remove_agent(repository, owner, workspace::short_name(key))
                  : workspace::remove(repository, key));
  }
}

Async<Result<>> remove_sandboxes(Sandboxes& sandboxes, const std::string& owner) {
  for (const auto& removed : co_await sandboxes.remove_all(sandboxes.list(owner), Removal::forced))
    CO_TRY(removed);
  co_return Result<>{};
}

}  // namespace

Async<Result<>> Broker::change_member(const std::string& name, const MemberTerms& wanted) {
  CO_TRY(co_await context.members.change(name, wanted));
  co_return wanted.egress_ceiling ? co_await apply_ceiling(name) : Result<>{};
}

Async<Result<>> Broker::apply_ceiling(const std::string& owner) {
  const auto lower = [&](const Grants& present) { return under_ceiling(context, owner, present); };
  Result<> outcome;
  for (const Sandboxes::Handle& sandbox : sandboxes.list(owner)) {
    if (auto changed = co_await sandbox->change_egress(lower); !changed)
      outcome = std::move(changed);
  }
  co_return outcome;
}

Async<Result<>> Broker::revoke(std::string name) {
  const auto turn = co_await revoking_.lock();
  CO_TRY(co_await context.members.revoke(name));
  // Removing the sandboxes ends most calls, and one that was under way may yet make another.
  CO_TRY(co_await remove_sandboxes(sandboxes, name));
  co_await context.members.await_calls(name);
  std::vector<std::string> agents;
  for (const Profiles::Handle& profile : context.profiles.all()) {
    if (profile->owner == name) agents.push_back(profile->agent);
  }
  CO_TRY(co_await remove_sandboxes(sandboxes, name));
  for (const std::string& agent : agents) CO_TRY(co_await remove_agent(name, agent));
  co_await context.builds.abort_all(name, {Errc::unauthorized, "its owner's token was revoked"});
  CO_TRY(co_await remove_sandboxes(sandboxes, name));

  CO_TRY(co_await async::offload(async::Lane::blocking,
                                 [&] { return remove_workspaces(context.repository, name); }));
  co_await context.version_cache.sweep();
  for (const Images::Image& image : images.list(name)) {
    const auto removed = co_await images.remove(name, image->name, image->provider);
    if (images.is_current(image)) CO_TRY(removed);  // Or else the cleanup queue was first.
  }
  CO_TRY(co_await context.builds.prune(name, 0));
  for (const store::SecretRecord& secret : context.secrets.list_of_agents(name))
    CO_TRY(co_await context.secrets.remove(secret.owner, secret.name));
  for (const store::SecretRecord& secret : context.secrets.list(name))
    CO_TRY(co_await context.secrets.remove(name, secret.name));
  CO_TRY(co_await context.journal.flush());
  co_return co_await context.members.erase(name);
}

Async<> Broker::finish_changes_to_members() {
  for (const store::MemberRecord& member : context.members.list()) {
    const auto finished = member.token_digest.empty() ? co_await revoke(member.name)
                                                      : co_await apply_ceiling(member.name);
    if (!finished)
      log::error("member_not_settled",
                 {{"member", member.name}, {"error", finished.error().message}});
  }
}

}  // namespace berth::broker
