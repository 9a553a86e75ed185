#pragma once

#include <cstdint>

#include "tree/guard.hpp"
#include "tree/records.hpp"
#include "tree/stat_cache.hpp"

namespace berth::tree {

struct ApplyOptions {
  // The folder is in use. Each file is replaced in one step, and only if it still holds what the
  // sender thinks. Otherwise the folder must be empty, and nobody else's until this returns.
  bool is_live = false;
  OpenFiles open_files = OpenFiles::spare;
  // Off for files from a sandbox that are put on someone's own machine.
  bool with_setuid = true;
};

struct Applied {
  StatCache cache;         // Unless the folder is live.
  std::uint64_t kept = 0;  // Entries left alone, because they had changed.
};

// Carries out the records of `send` in `folder`, and touches nothing outside it whatever they say.
Result<Applied> apply(int folder, const Source& source, const ApplyOptions& options = {});

}  // namespace berth::tree
