#include "workspace/sync.hpp"

#include "tree/audit.hpp"
#include "tree/send.hpp"
#include "workspace/agents.hpp"

namespace berth::workspace {
namespace {

using Flow = Binding::Flow;
using store::CheckoutRecord;

Result<tree::Received> receive_scan(RemoteFolder& folder, tree::Objects& objects,
                                    const std::optional<Digest>& held, bool with_chunks,
                                    const tree::Totals& quota) {
  tree::Received received;
  TRY(folder.scan(held, with_chunks, [&](const tree::Source& source) -> Result<> {
    received = TRY(tree::receive(source, objects, quota));
    return {};
  }));
  return received;
}

Result<> refuse_if_bad(Result<> audited) {
  if (audited) return audited;
  const auto& [code, message] = audited.error();
  if (code != Errc::damaged && code != Errc::protocol_error) return audited;
  return fail(Errc::protocol_error, "the sandbox's guest sent a bad tree: {}", message);
}

Result<> record(Repository& repository, const Binding& binding, CheckoutRecord& checkout,
                const Version& version) {
  if (checkout.version == version.number && checkout.tree == version.tree && !checkout.offered)
    return {};
  checkout.offered.reset();
  checkout.version = version.number;
  checkout.tree = version.tree;
  return repository.catalog.put(binding.key, checkout);
}

// Whatever else the folder holds is dropped.
Result<> make_like(const Repository& repository, RemoteFolder& folder, Session& objects,
                   const tree::Tree& wanted) {
  const tree::Tree found = TRY(take_outline(folder, objects, repository.options.quota));
  std::optional<Digest> unused;
  TRY(deliver(repository, folder, objects, found, wanted, {.last_scan = unused}));
  return {};
}

Result<bool> attach_feed(Repository& repository, const Binding& binding, RemoteFolder& folder) {
  if (!TRY(repository.catalog.workspace(binding.key))) return false;
  const View head = TRY(repository.open({binding.key}));
  return TRY(folder.restore(head.version.tree.digest, [&](const tree::Sink& sink) {
           return tree::send(*head.objects, {}, head.version.tree, sink);
         })) != RemoteFolder::Was::empty;
}

Result<Synced> sync_feed(Repository& repository, const Binding& binding, RemoteFolder& folder) {
  if (!TRY(repository.catalog.workspace(binding.key))) return Synced{};  // Nothing was supplied.
  const View head = TRY(repository.open({binding.key}));
  TRY(make_like(repository, folder, *head.objects, head.version.tree));
  return Synced{.version = head.version.number, .totals = head.version.tree.totals};
}

std::string explain_side_version(const Binding& binding, const Version& version, bool has_lease) {
  return format(
      "{}, so they are kept as the side version {}@{}; `berth workspace rollback` makes "
      "that the head",
      has_lease ? "the sandbox's files were not based on the newest version"
                : "the sandbox's files changed after it lost the lease",
      binding.key.name, version.number);
}

Result<Synced> commit(Repository& repository, const Binding& binding, RemoteFolder& folder,
                      const SyncRequest& request) {
  CheckoutRecord checkout = TRY(checkout_of(repository, binding));
  Workspace workspace = TRY(repository.find(binding.key));
  Session objects(repository.pools.open(workspace.pool));
  Synced synced{.received = TRY(take_scan(folder, objects, checkout.tree,
                                          repository.quota_of(workspace), request))};
  const tree::Tree found = synced.received.tree;
  TRY(objects.flush());
  synced.stored_bytes = objects.stored_bytes();

  // The lease is checked in the transaction that would move the head: that is the fence.
  Version head;
  bool has_lease = false;
  TRY(repository.catalog.transaction([&]() -> Result<> {
    workspace = TRY(repository.find_again(workspace));
    head = TRY(repository.version_of(workspace));
    objects.hold(head.tree);
    has_lease = holds_lease(checkout, workspace);
    if (has_lease && found == head.tree) return record(repository, binding, checkout, head);
    if (found == checkout.tree) return {};

    const Version made = TRY(
        repository.add_version(workspace, {.tree = found,
                                           .parent = checkout.version,
                                           .is_side = !has_lease || checkout.version != head.number,
                                           .cause = request.cause,
                                           .author = binding.sandbox}));
    synced.made_version = true;
    synced.is_side = made.is_side;
    if (made.is_side) synced.notes.push_back(explain_side_version(binding, made, has_lease));
    if (!made.is_side) head = made;
    return record(repository, binding, checkout, made);
  }));
  request.last_scan = found.digest;
  synced.version = checkout.version;
  synced.totals = found.totals;
  if (!has_lease)
    synced.is_side =
        TRY(repository.catalog.version(binding.key, checkout.version)).value_or(Version{}).is_side;
  if (!has_lease || checkout.version == head.number) return synced;

  const bool took_all = TRY(deliver(repository, folder, objects, found, head.tree, request));
  TRY(record(repository, binding, checkout, head));
  if (!synced.made_version) {
    synced.version = head.number;
    synced.totals = head.tree.totals;
  }
  synced.notes.push_back(format("{} now holds {}@{}{}", binding.path, binding.key.name, head.number,
                                took_all ? "" : ", but for files that were ignored or changing"));
  return synced;
}

}  // namespace

Result<tree::Received> take_scan(RemoteFolder& folder, Session& objects, const tree::Tree& base,
                                 const tree::Totals& quota, const SyncRequest& request) {
  if (!request.is_full) {
    auto received =
        TRY(receive_scan(folder, objects, request.last_scan.value_or(base.digest), true, quota));
    const auto audited = tree::audit(objects, received.tree, base, quota);
    if (audited) return received;
    // What the guest took to be here may have been collected or damaged since. It can send it all.
    if (audited.error().code != Errc::damaged) TRY(refuse_if_bad(audited));
  }
  objects.mend();
  auto received = TRY(receive_scan(folder, objects, std::nullopt, true, quota));
  TRY(refuse_if_bad(tree::audit(objects, received.tree, {}, quota)));
  return received;
}

Result<tree::Tree> take_outline(RemoteFolder& folder, Session& objects, const tree::Totals& quota) {
  const tree::Totals no_chunks{.entries = quota.entries};
  const tree::Tree found = TRY(receive_scan(folder, objects, std::nullopt, false, no_chunks)).tree;
  TRY(refuse_if_bad(tree::audit_folders(objects, found, quota.entries)));
  return found;
}

Result<bool> deliver(const Repository& repository, RemoteFolder& folder, Session& objects,
                     const tree::Tree& from, const tree::Tree& to, const SyncRequest& request) {
  if (from == to) return true;
  const std::uint64_t kept = TRY(
      folder.update([&](const tree::Sink& sink) { return tree::send(objects, from, to, sink); }));
  // This gives the guest a stat cache of the new tree: to send none of it back, and to check it by
  // after a reboot.
  if (take_outline(folder, objects, repository.options.quota) == to) request.last_scan = to.digest;
  return kept == 0;
}

Result<bool> attach(Repository& repository, const Binding& binding, RemoteFolder& folder, Use use) {
  if (binding.flow == Flow::feed) return attach_feed(repository, binding, folder);

  CheckoutRecord checkout = TRY(checkout_of(repository, binding));
  const Workspace workspace = TRY(repository.find(binding.key));
  const View head = TRY(repository.open({binding.key}));
  const bool follows_head =
      binding.flow == Flow::commit ? holds_lease(checkout, workspace) : !binding.has_fixed_version;
  Version base{checkout.version, checkout.tree};
  const auto proposal = TRY(open_proposal(repository, binding));
  if (follows_head && !proposal) base = head.version;
  const tree::Tree wanted = proposal ? proposal->tree : base.tree;
  if (proposal) base.tree = proposal->base;

  head.objects->hold(wanted);
  const auto was =
      TRY(folder.restore(checkout.tree.digest, [&](const tree::Sink& sink) -> Result<> {
        TRY(record(repository, binding, checkout, base));
        return tree::send(*head.objects, {}, wanted, sink);
      }));
  const bool holds_no_work = binding.flow == Flow::read || (use == Use::first && base.number != 0);
  if (was == RemoteFolder::Was::untracked && holds_no_work) {
    TRY(make_like(repository, folder, *head.objects, wanted));
    TRY(record(repository, binding, checkout, base));
  } else if (was == RemoteFolder::Was::untracked) {
    // These files did not come from the checkout, so what they lack was not deleted.
    checkout = {.sandbox = checkout.sandbox,
                .fence = checkout.fence,
                .offered = checkout.offered.value_or(checkout.tree)};
    TRY(repository.catalog.put(binding.key, checkout));
  }
  if (binding.flow == Flow::read) return false;
  if (binding.flow == Flow::merge) return was != RemoteFolder::Was::empty || proposal;
  return follows_head && checkout.version != head.version.number;
}

Result<Synced> sync(Repository& repository, const Binding& binding, RemoteFolder& folder,
                    const SyncRequest& request) {
  switch (binding.flow) {
    case Flow::commit: return commit(repository, binding, folder, request);
    case Flow::merge: return sync_agent_folder(repository, binding, folder, request);
    case Flow::feed: return sync_feed(repository, binding, folder);
    case Flow::read: break;
  }
  return last_sync(repository, binding);
}

Result<Synced> last_sync(Repository& repository, const Binding& binding) {
  const CheckoutRecord checkout = TRY(checkout_of(repository, binding));
  return Synced{.version = checkout.version, .totals = checkout.tree.totals};
}

}  // namespace berth::workspace
