#pragma once

#include <cstdint>
#include <functional>

#include "tree/records.hpp"
#include "tree/stat_cache.hpp"

namespace berth::tree {

struct ScanOptions {
  // From an earlier scan or restore of these files. The receiver must have the cache's tree, unless
  // `with_chunks` is off.
  const StatCache* cache = nullptr;
  // A cache that is not believed but checked, for after a loss of power.
  const StatCache* doubted_cache = nullptr;
  // Off, the receiver learns what is there, and gets no file's bytes.
  bool with_chunks = true;
  bool with_ignore_files = true;
  std::function<std::int64_t()> clock = file_clock;
};

struct Scanned {
  StatCache cache;
  bool read_files = false;  // If not, and the root is the same, the older cache is as good.
  bool found_lost_writes = false;
};

// Describes the tree in `folder` to `sink`: each object that the receiver may lack, what could not
// be saved, and at last the root. Never follows a symbolic link. A file that is changing is taken
// as it is found, and is read again by the next scan.
Result<Scanned> scan(int folder, const Sink& sink, const ScanOptions& options = {});

}  // namespace berth::tree
