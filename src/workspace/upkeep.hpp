#pragma once

#include "workspace/collect.hpp"
#include "workspace/repository.hpp"

namespace berth::workspace {

struct Tidied {
  std::int64_t removed_versions = 0;
  Collected collected;
};

// Drops the workspace's versions that `retention` does not keep, and frees all that it can of the
// pool.
Result<Tidied> tidy(Repository& repository, const Key& key, const Retention& retention);
Retention retention_of(const Repository& repository, const Key& key);

// The broker's own rounds. They log what goes wrong, and try again next time.
void drop_old_versions(Repository& repository);
void collect_untidy_pools(Repository& repository);
// Frees a pool now if no workspace is left in it.
void clear_if_abandoned(Repository& repository, const std::string& pool);

struct Verified {
  std::uint64_t versions = 0;
  std::uint64_t packs = 0;
  std::uint64_t stored_bytes = 0;
  std::vector<std::string> damaged_packs;
  // Each with the first thing in it that cannot be restored.
  std::vector<std::pair<std::int64_t, std::string>> damaged_versions;
};

// Reads every byte of the workspace's pool, and checks that each of its versions is whole.
Result<Verified> verify(Repository& repository, const Key& key);

}  // namespace berth::workspace
