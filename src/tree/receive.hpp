#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tree/folder.hpp"
#include "tree/objects.hpp"
#include "tree/records.hpp"

namespace berth::tree {

struct Skipped {
  std::string path;
  std::string reason;
};

inline constexpr std::size_t max_listed_paths = 1000;

struct Received {
  Tree tree;                     // Only a claim, until it has been audited.
  std::vector<Skipped> skipped;  // The first of them.
  std::vector<std::string> notes;
  std::uint64_t skipped_count = 0;
  std::uint64_t ignored_count = 0;
  std::uint64_t sent_bytes = 0;
};

// Puts the objects of a scan in `objects`, each under the digest that its bytes really have.
// Refuses a stream that is longer than any tree within `quota` would need.
Result<Received> receive(const Source& source, Objects& objects, const Totals& quota);

}  // namespace berth::tree
