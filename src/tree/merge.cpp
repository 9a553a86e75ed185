#include "tree/merge.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "tree/browse.hpp"
#include "tree/compare.hpp"

namespace berth::tree {
namespace {

using MaybeEntry = std::optional<Entry>;

MaybeEntry copy_of(const Entry* entry) {
  return entry != nullptr ? MaybeEntry(*entry) : std::nullopt;
}

// A name is merged as two things, a folder and anything else, of which each side has one at most.
const Entry* as_folder(const Entry* entry) {
  return entry != nullptr && entry->is_folder() ? entry : nullptr;
}

const Entry* as_file(const Entry* entry) {
  return entry != nullptr && !entry->is_folder() ? entry : nullptr;
}

bool hold_the_same(const Entry* left, const Entry* right) {
  return left == nullptr || right == nullptr ? left == right : same_content(*left, *right);
}

// "notes.md" becomes "notes.conflict-AUTHOR.md", and then "notes.conflict-AUTHOR-2.md".
std::string conflict_name(std::string_view name, std::string_view author, int attempt) {
  constexpr std::size_t longest_extension = 16;
  const std::size_t dot = name.rfind('.');
  const bool has_extension =
      dot != std::string_view::npos && dot > 0 && name.size() - dot <= longest_extension;
  const std::string ending =
      format(".conflict-{}{}{}", author, attempt > 1 ? format("-{}", attempt) : "",
             has_extension ? name.substr(dot) : "");
  auto stem =
      name.substr(0, std::min(has_extension ? dot : name.size(), max_name_size - ending.size()));
  stem.remove_suffix(unfinished_utf8_length(stem));
  return std::string(stem) + ending;
}

struct Merger {
  Objects& objects;
  std::string_view author;
  std::vector<Conflict> conflicts;

  struct Sides {
    const Entry* base;
    const Entry* changed;
    const Entry* head;

    [[nodiscard]] std::uint16_t merged_mode() const {
      const bool was_set = base != nullptr && changed->mode != base->mode;
      return was_set ? changed->mode : head->mode;
    }
  };

  Result<Tree> merge_trees(const std::string& path, const Tree& base, const Tree& changed,
                           const Tree& head) {
    if (changed == base || changed == head) return head;
    const Folder base_folder = TRY(read_folder(objects, base.digest));
    const Folder changed_folder = TRY(read_folder(objects, changed.digest));
    const Folder head_folder = TRY(read_folder(objects, head.digest));

    Folder merged;
    Folder displaced;
    for (const Pair& pair : pair_up(head_folder, changed_folder)) {
      const std::string child = child_path(path, pair.either().name);
      const Sides sides{find_entry(base_folder, pair.either().name), pair.after, pair.before};
      MaybeEntry folder = TRY(merge_folders(
          child, {as_folder(sides.base), as_folder(sides.changed), as_folder(sides.head)}));
      MaybeEntry file = merge_files(
          child, {as_file(sides.base), as_file(sides.changed), as_file(sides.head)}, displaced);
      if (folder && file) {
        MaybeEntry& newcomer = as_folder(sides.head) != nullptr ? file : folder;
        displaced.push_back(*std::exchange(newcomer, std::nullopt));
      }
      if (folder || file) merged.push_back(folder ? *folder : *file);
    }
    for (const Entry& entry : displaced) {
      put_beside(path, entry, as_file(find_entry(base_folder, entry.name)), merged);
    }
    return write_folder(objects, merged);
  }

  Result<MaybeEntry> merge_folders(const std::string& path, const Sides& sides) {
    const auto [base, changed, head] = sides;
    if (changed == nullptr && head == nullptr) return std::nullopt;
    Entry merged = head != nullptr ? *head : *changed;
    merged.tree = TRY(merge_trees(path, tree_of(base), tree_of(changed), tree_of(head)));
    if (changed != nullptr && head != nullptr) {
      merged.mode = sides.merged_mode();
    } else if (base != nullptr && merged.tree == Tree{}) {
      return std::nullopt;  // One side deleted it, and the other added nothing to it.
    }
    return merged;
  }

  MaybeEntry merge_files(const std::string& path, const Sides& sides, Folder& displaced) {
    const auto [base, changed, head] = sides;
    const bool takes_head = hold_the_same(changed, base) || hold_the_same(changed, head);
    if (takes_head || hold_the_same(head, base)) {
      MaybeEntry merged = copy_of(takes_head ? head : changed);
      if (changed != nullptr && head != nullptr && changed->kind == head->kind) {
        merged->mode = sides.merged_mode();
      }
      return merged;
    }
    // An empty file has no text to keep. A loss of power leaves many.
    const bool has_text =
        changed != nullptr && (changed->kind != Kind::file || changed->content.size > 0);
    if (has_text && head != nullptr) {
      displaced.push_back(*changed);
    } else if (base != nullptr) {
      conflicts.push_back({path, ""});
    }
    return copy_of(head != nullptr ? head : changed);
  }

  // A merge that is repeated after a crash finds its copy there already. A file that is still being
  // written finds the copy of its `earlier` text, and replaces that.
  void put_beside(const std::string& path, Entry entry, const Entry* earlier, Folder& folder) {
    const std::string name = entry.name;
    const Entry* taken = nullptr;
    int attempt = 0;
    do {
      entry.name = conflict_name(name, author, ++attempt);
      taken = find_entry(folder, entry.name);
    } while (taken != nullptr && !(same_content(*taken, entry) && taken->tree == entry.tree) &&
             (entry.is_folder() || !hold_the_same(taken, earlier)));
    conflicts.push_back({child_path(path, name), child_path(path, entry.name)});
    if (taken != nullptr && same_content(*taken, entry)) return;
    std::erase_if(folder, [&](const Entry& other) { return other.name == entry.name; });
    const auto place = std::ranges::lower_bound(folder, entry.name, {}, &Entry::name);
    folder.insert(place, std::move(entry));
  }
};

}  // namespace

Result<Merged> merge(Objects& objects, const Tree& base, const Tree& changed, const Tree& head,
                     std::string_view author) {
  Merger merger{objects, author};
  const Tree tree = TRY(merger.merge_trees("", base, changed, head));
  return Merged{tree, std::move(merger.conflicts)};
}

Result<Tree> with_arrivals(Objects& objects, const Tree& base, const Tree& offered,
                           const Tree& found) {
  if (base == offered || base == found) return base;
  if (found == offered) return offered;
  const Folder base_folder = TRY(read_folder(objects, base.digest));
  const Folder offered_folder = TRY(read_folder(objects, offered.digest));
  const Folder found_folder = TRY(read_folder(objects, found.digest));
  Folder result;
  for (const Pair& pair : pair_up(base_folder, offered_folder)) {
    const Entry* there = find_entry(found_folder, pair.either().name);
    const bool has_arrived =
        hold_the_same(there, pair.after) && (there == nullptr || there->mode == pair.after->mode);
    MaybeEntry entry = copy_of(has_arrived ? pair.after : pair.before);
    if (!entry && as_folder(there) != nullptr) entry = copy_of(as_folder(pair.after));
    if (!entry) continue;
    if (entry->is_folder()) {
      entry->tree =
          TRY(with_arrivals(objects, tree_of(pair.before), tree_of(pair.after), tree_of(there)));
    }
    result.push_back(std::move(*entry));
  }
  return write_folder(objects, result);
}

}  // namespace berth::tree
