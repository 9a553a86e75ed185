#include "image/dockerignore.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.hpp"

namespace berth::image {
namespace {

constexpr std::string_view any_folders = "**";

struct Match {
  bool is_whole = false;   // The rule matches the path, or a folder that it is in.
  bool may_go_on = false;  // It could match something beneath the path.
};

// Follows every place in the rule at once, so that many "**" cost no more than one.
Match match(const std::vector<std::string>& rule, const std::vector<std::string>& path) {
  std::vector<bool> reached(rule.size() + 1);
  reached[0] = true;
  for (const std::string& name : path) {
    std::vector<bool> next(reached.size());
    for (std::size_t place = 0; place < rule.size(); ++place) {
      if (!reached[place]) continue;
      const bool is_any = rule[place] == any_folders;
      if (is_any) reached[place + 1] = next[place] = true;
      if (is_any || ::fnmatch(rule[place].c_str(), name.c_str(), 0) == 0) next[place + 1] = true;
    }
    if (next.back()) return {true, true};
    if (std::ranges::count(next, true) == 0) return {};
    reached = std::move(next);
  }
  return {.may_go_on = true};
}

std::vector<std::string> names_in(std::string_view path) {
  std::vector<std::string> names;
  for (const std::string_view name : split(path, '/')) {
    if (!name.empty() && name != ".") names.emplace_back(name);
  }
  return names;
}

}  // namespace

Result<Dockerignore> Dockerignore::parse(std::string_view text) {
  Dockerignore parsed;
  for (std::string_view line : split(without_bom(text), '\n')) {
    if (line.starts_with('#')) continue;
    line = trim(line);
    const bool is_exception = line.starts_with('!');
    Rule rule{names_in(is_exception ? trim(line.substr(1)) : line), is_exception};
    if (rule.names.empty()) continue;
    if (rule.names[0].starts_with("**.")) {
      rule.names.insert(rule.names.begin(), std::string(any_folders));
    }
    parsed.rules_.push_back(std::move(rule));
  }
  if (parsed.rules_.size() <= max_rules) return parsed;
  return fail(Errc::too_large, ".dockerignore may have {} rules at most", max_rules);
}

void Dockerignore::keep(std::string_view path) {
  if (!excludes(path)) return;
  std::string literal;
  for (const char letter : path) {
    if (std::string_view("*?[\\").contains(letter)) literal += '\\';
    literal += letter;
  }
  rules_.push_back({names_in(literal), true});
}

bool Dockerignore::excludes(std::string_view path) const {
  if (rules_.empty()) return false;
  const std::vector<std::string> names = names_in(path);
  bool is_excluded = false;
  for (const Rule& rule : rules_) {
    if (is_excluded == rule.is_exception && match(rule.names, names).is_whole)
      is_excluded = !is_excluded;
  }
  return is_excluded;
}

bool Dockerignore::reaches_into(std::string_view folder) const {
  const std::vector<std::string> names = names_in(folder);
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    return rule.is_exception && match(rule.names, names).may_go_on;
  });
}

}  // namespace berth::image
