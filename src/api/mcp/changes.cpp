#include "api/mcp/changes.hpp"

#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "tree/browse.hpp"
#include "tree/ignore.hpp"
#include "workspace/patch.hpp"

namespace berth::api::mcp {
namespace {

constexpr std::size_t most_patches_passed_over = 100;

// The .gitignore files of a stored tree.
class Ignores {
 public:
  explicit Ignores(const tree::Side& side)
      : objects_(side.objects), browser_(side.objects, side.tree) {}

  // The ignored path that this file is, or lies in. Empty if there is none. The first `exempt`
  // bytes of the path do not count.
  Result<std::string> find(const std::string& path, std::size_t exempt) {
    std::vector<std::string> names;
    std::vector<const tree::IgnoreRules*> rules;
    for (std::string way; const std::string_view name : split(path, '/')) {
      rules.push_back(TRY(rules_in(way)));
      names.emplace_back(name);
      way += way.empty() ? names.back() : "/" + names.back();
      bool is_ignored = name == ".git";
      for (std::size_t depth = 0; depth < rules.size() && name != ".git"; ++depth) {
        const auto verdict = rules[depth]->judge(std::span(names).subspan(depth), way != path);
        if (verdict != tree::IgnoreRules::Verdict::silent)
          is_ignored = verdict == tree::IgnoreRules::Verdict::ignore;
      }
      if (is_ignored && way.size() > exempt) return way;
    }
    return "";
  }

 private:
  Result<const tree::IgnoreRules*> rules_in(const std::string& folder) {
    if (const auto known = by_folder_.find(folder); known != by_folder_.end())
      return &known->second;
    std::string text;
    const auto file = TRY(browser_.find(folder.empty() ? ".gitignore" : folder + "/.gitignore"));
    if (file && file->kind == tree::Kind::file && file->content.size <= mib) {
      TRY(tree::read_content(objects_, file->content, [&](std::string_view bytes) -> Result<> {
        text += bytes;
        return {};
      }));
    }
    return &by_folder_.emplace(folder, text).first->second;
  }

  tree::Objects& objects_;
  tree::Browser browser_;
  std::map<std::string, tree::IgnoreRules> by_folder_;
};

bool is_shown(const tree::Entry* entry) {
  return entry != nullptr && !entry->is_folder();
}

}  // namespace

Result<std::string> describe_changes(const tree::Side& before, const tree::Side& after,
                                     const std::string& only, std::size_t room) {
  const std::size_t room_for_patches = room * 4 / 5;
  Ignores ignores(after);
  std::string text;
  std::vector<std::string> notes;
  std::map<std::string, std::size_t> ignored;
  const auto visit = [&](const std::string& path, const tree::Pair& change) -> Result<bool> {
    if (!is_shown(change.before) && !is_shown(change.after)) return true;
    if (!only.empty() && !is_within(path, only)) return true;
    if (const std::string top = TRY(ignores.find(path, only.size())); !top.empty()) {
      if (split_path(top).name != ".git") ++ignored[top];
      return true;
    }
    std::string patch;
    if (notes.size() < most_patches_passed_over)
      patch = TRY(workspace::patch_of(before, after, path, change));
    if (!patch.empty() && text.size() + patch.size() <= room_for_patches) {
      text += patch;
    } else if (path == only) {
      text = patch.substr(0, patch.rfind('\n', room_for_patches) + 1);
      notes.emplace_back("[the patch was cut here]");
    } else {
      notes.push_back(format("[cut: {} has changed too; `path` shows it]", printable(path)));
    }
    return true;
  };
  TRY(tree::compare(before, after, visit));

  for (const auto& [top, count] : ignored)
    notes.push_back(format("[ignored: {} files in {} have changed]", count, printable(top)));
  for (std::size_t index = 0; index < notes.size(); ++index) {
    if (text.size() + notes[index].size() > room)
      return text + format("[and {} more]", notes.size() - index);
    text += notes[index] + "\n";
  }
  return text;
}

}  // namespace berth::api::mcp
