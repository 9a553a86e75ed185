#include "workspace/manage.hpp"

#include "base/text.hpp"
#include "profile/spec.hpp"
#include "tree/audit.hpp"
#include "workspace/upkeep.hpp"

namespace berth::workspace {
namespace {

Result<> check_replaceable(const Workspace& workspace, Force force) {
  const Kind kind = kind_of(workspace.key);
  if (kind == Kind::history || kind == Kind::files) {
    return fail(Errc::invalid_request, "{} changes only through its sandbox's {}",
                quote(workspace.key.name), kind == Kind::history ? "messages" : "attachments");
  }
  if (workspace.writer.empty() || force == Force::yes) return {};
  return fail(Errc::workspace_in_use,
              "the sandbox {} is writing to the workspace {}. Stop the sandbox first, or use "
              "--force: it then gets these files, and its unsaved changes become a side version",
              quote(workspace.writer), quote(workspace.key.name));
}

// The workspace, or a draft of it if an import may make one of that name.
Result<Workspace> find_or_draft(Repository& repository, const Key& key) {
  if (auto found = TRY(repository.catalog.workspace(key))) return std::move(*found);
  const Kind kind = kind_of(key);
  if (kind != Kind::named && kind != Kind::memory && kind != Kind::skills) {
    return repository.find(key);
  }
  TRY(validate_plain_name(kind == Kind::named ? "a workspace's name" : "an agent's name",
                          short_name(key)));
  TRY(repository.catalog.check_room_for(key));
  return repository.draft(key);
}

}  // namespace

Result<std::optional<Version>> find_repeat(Repository& repository, const Key& key,
                                           const Idempotency& idempotency) {
  if (idempotency.key.empty()) return std::nullopt;
  auto earlier = TRY(repository.catalog.version_made_by(key, idempotency.key));
  if (!earlier || earlier->request_fingerprint == idempotency.fingerprint) return earlier;
  return fail(Errc::conflict, "this Idempotency-Key was used for another request; use a new key");
}

Result<bool> create(Repository& repository, const Key& key, const std::optional<Reference>& origin,
                    const Idempotency& idempotency) {
  bool is_new = true;
  TRY(repository.catalog.transaction([&]() -> Result<> {
    if (TRY(find_repeat(repository, key, idempotency))) return {};
    if (TRY(repository.catalog.workspace(key))) {
      is_new = false;
      if (!origin) return {};
      return fail(Errc::already_exists, "there is a workspace {} already; choose another name",
                  quote(key.name));
    }
    Workspace workspace = repository.draft(key);
    if (!origin) return repository.catalog.put(workspace);

    const Workspace original = TRY(repository.find(origin->key));
    const Version version = TRY(repository.version_of(original, origin->version));
    workspace.pool = original.pool;
    TRY(repository.add_version(workspace,
                               {.tree = version.tree,
                                .cause = "fork",
                                .note = format("from {}@{}", origin->key.name, version.number),
                                .idempotency_key = idempotency.key,
                                .request_fingerprint = idempotency.fingerprint}));
    return {};
  }));
  return is_new;
}

Result<> remove(Repository& repository, const Key& key) {
  std::string pool;
  TRY(repository.freeing_transaction([&]() -> Result<> {
    const Workspace workspace = TRY(repository.find(key));
    const Kind kind = kind_of(key);
    if (kind == Kind::memory || kind == Kind::skills) {
      return fail(
          Errc::invalid_request,
          "{} goes with its agent: use `berth agent rm`, or import an empty folder to clear it",
          quote(key.name));
    }
    const auto user = TRY(repository.catalog.any_checkout(key));
    if (user || kind == Kind::history || kind == Kind::files) {
      return fail(Errc::workspace_in_use, "the sandbox {} uses the workspace {}; remove it first",
                  quote(user ? user->sandbox : short_name(key)), quote(key.name));
    }
    pool = workspace.pool;
    return repository.erase(workspace);
  }));
  clear_if_abandoned(repository, pool);
  return {};
}

Result<> remove_version(Repository& repository, const Key& key, std::int64_t number) {
  return repository.freeing_transaction([&]() -> Result<> {
    const Workspace workspace = TRY(repository.find(key));
    TRY(repository.version_of(workspace, number));
    if (number == workspace.head) {
      return fail(Errc::conflict,
                  "version {} is the head of {}; roll back to another first, or remove the whole "
                  "workspace",
                  number, quote(key.name));
    }
    if (const auto user = TRY(repository.catalog.any_checkout(key, number))) {
      return fail(Errc::workspace_in_use, "the sandbox {} has version {}; remove it first",
                  quote(user->sandbox), number);
    }
    TRY(repository.catalog.erase_version(key, number));
    return repository.catalog.mark_untidy(workspace.pool);
  });
}

Result<> release_lease(Repository& repository, const Key& key) {
  return repository.catalog.transaction([&]() -> Result<> {
    Workspace workspace = TRY(repository.find(key));
    if (kind_of(key) != Kind::named) {
      return fail(Errc::invalid_request,
                  "only a named workspace can pass to another writer; fork {} instead",
                  quote(key.name));
    }
    workspace.writer.clear();
    ++workspace.fence;
    return repository.catalog.put(workspace);
  });
}

Result<Version> roll_back(Repository& repository, const Key& key, std::int64_t number, Force force,
                          const Idempotency& idempotency) {
  const auto turn = repository.lock(key);
  Version made;
  TRY(repository.catalog.transaction([&]() -> Result<> {
    if (auto earlier = TRY(find_repeat(repository, key, idempotency))) {
      made = std::move(*earlier);
      return {};
    }
    Workspace workspace = TRY(repository.find(key));
    const Version old = TRY(repository.version_of(workspace, number));
    TRY(check_replaceable(workspace, force));
    made = TRY(repository.add_version(workspace, {.tree = old.tree,
                                                  .cause = "rollback",
                                                  .note = format("to version {}", number),
                                                  .idempotency_key = idempotency.key,
                                                  .request_fingerprint = idempotency.fingerprint}));
    return {};
  }));
  repository.announce_change(key);
  return made;
}

Result<Imported> import_tree(Repository& repository, const Key& key, const tree::Source& source,
                             Force force, ReadTree read) {
  const Workspace found = TRY(find_or_draft(repository, key));
  TRY(check_replaceable(found, force));
  const tree::Totals quota = repository.quota_of(found);
  const auto pool = repository.pools.open(found.pool);
  Session objects(pool);
  objects.mend();
  if (found.last_version == 0) TRY(objects.expect_litter());  // No row may ever name the pool.
  Imported imported{.received = TRY(read(source, objects, quota))};
  const tree::Tree& tree = imported.received.tree;
  if (auto whole = tree::audit(objects, tree, {}, quota); !whole) {
    const auto& [code, message] = whole.error();
    return Failure(Error{code == Errc::damaged ? Errc::protocol_error : code, message});
  }
  TRY(objects.flush());
  imported.stored_bytes = objects.stored_bytes();

  const auto turn = repository.lock(key);
  const auto published = repository.catalog.transaction([&]() -> Result<> {
    Workspace workspace = found;
    if (found.last_version > 0 || TRY(repository.catalog.workspace(key))) {
      workspace = TRY(repository.find_again(found));
    }
    TRY(check_replaceable(workspace, force));
    imported.version = TRY(repository.version_of(workspace));
    imported.is_new = workspace.head == 0 || imported.version.tree != tree;
    if (imported.is_new) {
      imported.version = TRY(repository.add_version(workspace, {.tree = tree, .cause = "import"}));
    }
    return {};
  });
  if (!published) pool->has_litter = true;
  TRY(published);
  if (imported.is_new) repository.announce_change(key);
  return imported;
}

}  // namespace berth::workspace
