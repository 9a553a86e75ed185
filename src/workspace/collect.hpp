#pragma once

#include <functional>

#include "workspace/pool.hpp"

namespace berth::workspace {

enum class Thoroughness : std::uint8_t {
  worthwhile,  // Rewrites a pack only if a quarter of it would go.
  complete,
};

struct Collected {
  std::uint64_t freed_bytes = 0;
  std::uint64_t stored_bytes = 0;  // What is left.
  bool is_finished = true;         // False if packs that hold garbage were in use.
};

// Removes the objects that no root leads to, and joins small packs. `list_roots` is called once the
// collection has begun. Commits and reads go on meanwhile. If a root's tree cannot be walked,
// nothing is removed.
Result<Collected> collect(const std::shared_ptr<Pool>& pool,
                          const std::function<Result<std::vector<Digest>>()>& list_roots,
                          Thoroughness thoroughness);

}  // namespace berth::workspace
