#include "tree/ignore.hpp"

#include <fnmatch.h>

#include "base/text.hpp"

namespace berth::tree {
namespace {

bool is_any_path(std::string_view part) {
  return part.size() >= 2 && part.find_first_not_of('*') == std::string_view::npos;
}

bool matches_name(const std::string& pattern, const std::string& name) {
  return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

// Only the latest "**" ever needs to take another name, so this is never worse than quadratic.
bool matches_path(std::span<const std::string> parts, std::span<const std::string> path) {
  std::size_t part = 0;
  std::size_t part_after_stars = 0;
  std::size_t name_after_stars = 0;
  for (std::size_t name = 0; name < path.size();) {
    if (part < parts.size() && is_any_path(parts[part])) {
      part_after_stars = ++part;
      name_after_stars = name;
    } else if (part < parts.size() && matches_name(parts[part], path[name])) {
      ++part;
      ++name;
    } else if (part_after_stars > 0) {
      part = part_after_stars;
      name = ++name_after_stars;
    } else {
      return false;
    }
  }
  return part == parts.size();  // A last "**" must match something.
}

// A space that follows a backslash stays.
std::string_view without_trailing_spaces(std::string_view line) {
  std::size_t length = 0;
  for (std::size_t index = 0; index < line.size(); ++index) {
    if (line[index] == ' ') continue;
    if (line[index] == '\\') ++index;
    length = index + 1;
  }
  return line.substr(0, length);
}

}  // namespace

IgnoreRules::IgnoreRules(std::string_view text) {
  for (std::string_view line : split(without_bom(text), '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    line = without_trailing_spaces(line);
    if (line.starts_with('#') || line.contains('\0')) continue;

    Rule rule{.only_folders = line.ends_with('/'), .is_negated = line.starts_with('!')};
    if (rule.is_negated) line.remove_prefix(1);
    if (rule.only_folders) line.remove_suffix(1);
    rule.is_anchored = line.contains('/');
    if (line.starts_with('/')) line.remove_prefix(1);
    if (line.empty()) continue;
    for (const auto part : split(line, '/')) rule.parts.emplace_back(part);
    rules_.push_back(std::move(rule));
  }
}

IgnoreRules::Verdict IgnoreRules::judge(std::span<const std::string> path, bool is_folder) const {
  for (auto rule = rules_.rbegin(); rule != rules_.rend(); ++rule) {  // NOLINT(*-loop-convert)
    if (rule->only_folders && !is_folder) continue;
    if (rule->is_anchored ? matches_path(rule->parts, path)
                          : matches_name(rule->parts[0], path.back())) {
      return rule->is_negated ? Verdict::keep : Verdict::ignore;
    }
  }
  return Verdict::silent;
}

}  // namespace berth::tree
