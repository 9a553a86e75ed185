#include "tree/compare.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "tree/browse.hpp"

namespace berth::tree {
namespace {

bool differs(const Pair& pair) {
  return pair.before == nullptr || pair.after == nullptr ||
         !same_content(*pair.before, *pair.after) || pair.before->mode != pair.after->mode;
}

struct Comparison {
  Objects& old_objects;
  Objects& new_objects;
  const VisitChange& visit;
  std::string_view after_path;

  Result<bool> walk(const std::string& path, const Tree& before, const Tree& after) {
    if (before == after) return true;
    const Folder old_folder = TRY(at_path(path, read_folder(old_objects, before.digest)));
    const Folder new_folder = TRY(at_path(path, read_folder(new_objects, after.digest)));
    for (const Pair& pair : pair_up(old_folder, new_folder)) {
      const std::string child = child_path(path, pair.either().name);
      const bool is_due = after_path.empty() || order_key(child) > order_key(after_path);
      if (is_due && differs(pair) && !TRY(visit(child, pair))) return false;
      if (!is_due && !is_within(after_path, child)) continue;
      if (!TRY(walk(child, tree_of(pair.before), tree_of(pair.after)))) return false;
    }
    return true;
  }
};

}  // namespace

std::vector<Pair> pair_up(const Folder& before, const Folder& after) {
  std::vector<Pair> pairs;
  auto left = before.begin();
  auto right = after.begin();
  while (left != before.end() || right != after.end()) {
    const int order =
        left == before.end() ? 1 : (right == after.end() ? -1 : left->name.compare(right->name));
    pairs.push_back({order <= 0 ? &*left++ : nullptr, order >= 0 ? &*right++ : nullptr});
  }
  return pairs;
}

Tree tree_of(const Entry* entry) {
  return entry != nullptr && entry->is_folder() ? entry->tree : Tree{};
}

Result<> compare(const Side& before, const Side& after, const VisitChange& visit,
                 std::string_view after_path) {
  Comparison comparison{before.objects, after.objects, visit, after_path};
  TRY(comparison.walk("", before.tree, after.tree));
  return {};
}

std::string order_key(std::string_view path) {
  std::string key(path);
  std::ranges::replace(key, '/', '\0');
  return key;
}

}  // namespace berth::tree
