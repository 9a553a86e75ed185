#include "workspace/feeds.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "profile/spec.hpp"
#include "tree/audit.hpp"
#include "tree/browse.hpp"

namespace berth::workspace {
namespace {

using tree::Entry;
using tree::Folder;

Entry file_entry(std::string name, const tree::Content& content, std::int64_t now_ms) {
  return {.name = std::move(name),
          .mode = 0444,
          .modified{now_ms / 1000, static_cast<std::uint32_t>(now_ms % 1000) * 1'000'000},
          .content = content};
}

// Names sort in the order of the messages.
std::string message_name(std::int64_t number, std::string_view role) {
  return format("{:08}-{}.md", number, role);
}

// Makes a version from the head. `edit` is given its top folder, and the new version's number.
Result<> revise(Repository& repository, const Workspace& found, Session& objects, Version version,
                const std::function<Result<>(Folder&, std::int64_t)>& edit) {
  Workspace workspace = TRY(repository.find_again(found));
  const Version head = TRY(repository.version_of(workspace));
  Folder folder = TRY(tree::read_folder(objects, head.tree.digest));
  TRY(edit(folder, workspace.last_version + 1));
  version.tree = TRY(tree::write_folder(objects, folder));
  TRY(objects.flush());
  TRY(repository.catalog.transaction([&]() -> Result<> {
    workspace = TRY(repository.find_again(found));
    TRY(repository.add_version(workspace, version));
    return {};
  }));
  repository.announce_change(found.key);
  return {};
}

Failure over_quota(const Error& error) {
  return fail(error.code,
              "the attachment does not fit: {}. Delete some, or have the operator raise the limits "
              "under `attachments` in berth.yaml",
              error.message);
}

}  // namespace

Result<std::pair<std::int64_t, std::string>> append_message(Repository& repository, const Key& key,
                                                            const Message& message,
                                                            const Idempotency& idempotency) {
  TRY(validate_plain_name("a message's role", message.role));
  const tree::Totals& window = repository.options.history_window;
  if (message.text.size() > window.bytes) {
    return fail(Errc::too_large,
                "the message is longer than all of /history may be, {}; send it as an attachment",
                human_size(window.bytes));
  }
  const auto turn = repository.lock(key);
  if (const auto earlier = TRY(find_repeat(repository, key, idempotency))) {
    return std::pair(earlier->number, message_name(earlier->number, message.role));
  }
  const Workspace workspace = TRY(repository.find(key));
  Session objects(repository.pools.open(workspace.pool));
  std::string text = message.text;
  const auto content = TRY(tree::write_content(objects, [&] { return std::exchange(text, ""); }));

  std::int64_t number = 0;
  TRY(revise(repository, workspace, objects,
             {.cause = "message",
              .idempotency_key = idempotency.key,
              .request_fingerprint = idempotency.fingerprint},
             [&](Folder& folder, std::int64_t next) -> Result<> {
               number = next;
               folder.push_back(file_entry(message_name(number, message.role), content,
                                           repository.options.clock()));
               while (!tree::check_quota(totals_of(folder), window)) folder.erase(folder.begin());
               std::ranges::sort(folder, {}, &Entry::name);
               return {};
             }));
  return std::pair(number, message_name(number, message.role));
}

Result<Entry> put_attachment(Repository& repository, const Key& key, const std::string& name,
                             const tree::Source& content, std::uint64_t announced_size) {
  if (!tree::is_name(name)) {
    return fail(Errc::invalid_request,
                "{} cannot be an attachment's name: use 1 to {} bytes, with no slash or NUL",
                quote(name), tree::max_name_size);
  }
  const Workspace workspace = TRY(repository.find(key));
  const tree::Totals quota = repository.quota_of(workspace);
  Session objects(repository.pools.open(workspace.pool));
  const auto put_in = [&](Folder& folder, const Entry& entry) -> Result<> {
    std::erase_if(folder, [&](const Entry& other) { return other.name == name; });
    folder.insert(std::ranges::lower_bound(folder, name, {}, &Entry::name), entry);
    const auto fits = tree::check_quota(totals_of(folder), quota);
    return fits ? fits : over_quota(fits.error());
  };
  // A trial, so that what cannot fit is not read first.
  const std::uint64_t expected = std::min(announced_size, quota.bytes + 1);
  Folder trial = TRY(tree::read_folder(objects, TRY(repository.version_of(workspace)).tree.digest));
  TRY(put_in(trial, file_entry(name, {.size = expected, .data_size = expected}, 0)));

  std::uint64_t size = 0;
  const auto within_quota = [&]() -> Result<std::string> {
    std::string piece = TRY(content());
    size += piece.size();
    if (size > quota.bytes) return over_quota(tree::too_many_bytes(quota).error());
    return piece;
  };
  Entry entry =
      file_entry(name, TRY(tree::write_content(objects, within_quota)), repository.options.clock());

  const auto turn = repository.lock(key);
  TRY(revise(repository, workspace, objects, {.cause = "attachment"},
             [&](Folder& folder, std::int64_t /*number*/) { return put_in(folder, entry); }));
  return entry;
}

Result<> remove_attachment(Repository& repository, const Key& key, const std::string& name) {
  const auto missing = [&] {
    return fail(Errc::file_not_found, "the sandbox has no attachment {}", quote(name));
  };
  const auto turn = repository.lock(key);
  const auto workspace = TRY(repository.catalog.workspace(key));
  if (!workspace) return missing();
  Session objects(repository.pools.open(workspace->pool));
  return revise(repository, *workspace, objects, {.cause = "attachment"},
                [&](Folder& folder, std::int64_t /*number*/) -> Result<> {
                  const auto is_it = [&](const Entry& entry) { return entry.name == name; };
                  return std::erase_if(folder, is_it) > 0 ? Result<>{} : missing();
                });
}

}  // namespace berth::workspace
