#include "broker/report.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::broker {
namespace {

constexpr std::size_t max_sentences_of_a_kind = 10;

// Of two with one key, the later stays.
template <typename Event, typename KeyOf>
void carry(std::vector<Event>& earlier, std::vector<Event>& later, KeyOf key_of) {
  std::erase_if(earlier, [&](const Event& event) {
    return std::ranges::count(later, key_of(event), key_of) > 0;
  });
  later.insert(later.begin(), earlier.begin(), earlier.end());
  earlier.clear();
  if (later.size() > tree::max_listed_paths) {
    later.erase(later.begin(), later.end() - tree::max_listed_paths);
  }
}

}  // namespace

Result<> Report::outcome() const {
  for (const FolderReport& folder : folders) {
    if (folder.error) return Failure(*folder.error);
  }
  return {};
}

std::vector<std::string> notes_of(const FolderReport& report) {
  const workspace::Synced& synced = report.synced;
  const std::string& root = report.binding.path;
  const auto path = [&](const std::string& inside) {
    return quote(tree::child_path(root, inside));
  };
  std::vector<std::string> notes = synced.notes;
  notes.insert(notes.end(), synced.received.notes.begin(), synced.received.notes.end());
  const auto tell = [&](const auto& events, std::uint64_t count, std::string_view kind,
                        const auto& sentence_for) {
    const std::size_t told = std::min(events.size(), max_sentences_of_a_kind);
    for (const auto& event : std::span(events).first(told)) notes.push_back(sentence_for(event));
    if (count > told) notes.push_back(format("{} more in {} {}", count - told, root, kind));
  };

  tell(synced.received.skipped, synced.received.skipped_count, "were not saved",
       [&](const tree::Skipped& skipped) {
         return format("{} was not saved: {}", path(skipped.path), skipped.reason);
       });
  tell(synced.refusals, synced.refusals.size(), "were refused",
       [&](const workspace::Refusal& refusal) {
         return format("the change to {} was refused: {}", path(refusal.path), refusal.reason);
       });
  tell(synced.conflicts, synced.conflicts.size(), "were in conflict",
       [&](const tree::Conflict& conflict) {
         if (conflict.kept_as.empty()) {
           return format("conflict: {} was both edited and deleted; the edit is kept",
                         path(conflict.path));
         }
         return format("conflict: {} was also changed elsewhere; this sandbox's text is in {}",
                       path(conflict.path), path(conflict.kept_as));
       });
  if (!synced.proposal.empty()) {
    notes.push_back(format("the changes to {} wait for review: `berth agent approve {} {}`", root,
                           workspace::short_name(report.binding.key), synced.proposal));
  }
  if (report.error) notes.push_back(report.error->message);
  return notes;
}

void carry_events(workspace::Synced& earlier, workspace::Synced& later) {
  carry(earlier.conflicts, later.conflicts,
        [](const tree::Conflict& conflict) { return std::tie(conflict.path, conflict.kept_as); });
  carry(earlier.refusals, later.refusals,
        [](const workspace::Refusal& refusal) { return std::tie(refusal.path); });
  carry(earlier.notes, later.notes, [](const std::string& note) { return std::tie(note); });
}

void carry_report(Report& earlier, Report& later) {
  for (FolderReport& folder : later.folders) {
    const auto same =
        std::ranges::find(earlier.folders, folder.binding.folder,
                          [](const FolderReport& each) { return each.binding.folder; });
    if (same == earlier.folders.end()) continue;
    if (same->synced.made_version && !folder.synced.made_version) {
      std::swap(same->synced, folder.synced);
    }
    carry_events(same->synced, folder.synced);
  }
}

Error explain(const workspace::Binding& binding, const Error& error) {
  if (error.code == Errc::sandbox_not_found) return error;
  if (binding.flow == workspace::Binding::Flow::feed) {
    return {error.code, format("{} is not up to date: {}", binding.path, error.message)};
  }
  return {error.code,
          format("{} was not saved: {}{}", binding.path, error.message,
                 error.code == Errc::quota_exceeded
                     ? ". The files are still in the sandbox: delete some, list them in "
                       ".berthignore, or have the operator raise the limits under `workspaces` in "
                       "berth.yaml"
                     : "")};
}

}  // namespace berth::broker
