#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tree/folder.hpp"
#include "tree/objects.hpp"

namespace berth::tree {

struct Conflict {
  std::string path;
  std::string kept_as;  // Where the newcomer's text went. Empty if one side had deleted the file.
};

struct Merged {
  Tree tree;
  std::vector<Conflict> conflicts;
};

// Makes in `head` the changes that lead from `base` to `changed`, file by file. Where both changed
// a file, the head's keeps the name, and the other is put beside it with `author` in its name. An
// edit wins over a deletion. Times alone are no change.
Result<Merged> merge(Objects& objects, const Tree& base, const Tree& changed, const Tree& head,
                     std::string_view author);

// For a folder that held `base`, and was sent some unknown part of the changes that lead to
// `offered`: `base` with those of them that `found` shows. They are then not taken for the folder's
// own.
Result<Tree> with_arrivals(Objects& objects, const Tree& base, const Tree& offered,
                           const Tree& found);

}  // namespace berth::tree
