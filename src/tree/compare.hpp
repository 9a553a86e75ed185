#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tree/folder.hpp"
#include "tree/objects.hpp"

namespace berth::tree {

// One name, on either side or both.
struct Pair {
  const Entry* before = nullptr;
  const Entry* after = nullptr;

  [[nodiscard]] const Entry& either() const { return after != nullptr ? *after : *before; }
};

// In the order of their names.
std::vector<Pair> pair_up(const Folder& before, const Folder& after);

// What is in a folder; nothing for any other entry, or none.
Tree tree_of(const Entry* entry);

struct Side {
  Objects& objects;
  Tree tree;
};

// Returns whether to go on.
using VisitChange = std::function<Result<bool>(const std::string& path, const Pair& change)>;

// Visits each path whose kind, content or mode differs, a folder before what is in it. Times alone
// are no change. Starts after `after_path`, if that is given.
Result<> compare(const Side& before, const Side& after, const VisitChange& visit,
                 std::string_view after_path = "");

// Sorts as `compare` visits.
std::string order_key(std::string_view path);

}  // namespace berth::tree
