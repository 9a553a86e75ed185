#pragma once

#include <string>
#include <vector>

#include "workspace/sync.hpp"

namespace berth::broker {

struct FolderReport {
  workspace::Binding binding;
  workspace::Synced synced;
  std::optional<Error> error;  // If set, `synced` holds only earlier events.
};

// What saving a sandbox's folders came to.
struct Report {
  std::vector<FolderReport> folders;
  std::vector<std::string> notes;  // Of no one folder.

  // Fails as the first folder that did.
  [[nodiscard]] Result<> outcome() const;
};

// All in it that people should hear of, in sentences.
std::vector<std::string> notes_of(const FolderReport& report);

// Moves the events of `earlier` in front of those of `later`, without repeats and within bounds.
void carry_events(workspace::Synced& earlier, workspace::Synced& later);

// The same for two saves that one caller is told of. A version that only the earlier made is kept.
void carry_report(Report& earlier, Report& later);

// Says which folder was not saved, and what to do about it.
Error explain(const workspace::Binding& binding, const Error& error);

}  // namespace berth::broker
