#include "compiler/front_matter.hpp"

#include <algorithm>
#include <array>

namespace berth::compiler {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::string_view example =
    "begin the file with the lines `---`, `sandbox: native`, `---`";

YAML::Mark line_mark(std::size_t index) {
  YAML::Mark mark;
  mark.line = static_cast<int>(index);
  return mark;
}

std::string_view without_trailing_space(std::string_view line) {
  return line.substr(0, line.find_last_not_of(" \t\r") + 1);
}

// The lines between the fences, after as many empty ones as come before them.
Result<Lines> fenced_lines(const yaml::Parser& parser, std::string_view text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return parser.refuse({}, "this file is UTF-16; save it as UTF-8");
  }
  Lines lines = split(without_bom(text), text.contains('\n') ? '\n' : '\r');
  std::ranges::transform(lines, lines.begin(), without_trailing_space);
  const auto first = std::ranges::find_if_not(lines, &std::string_view::empty);
  if (first == lines.end() || *first != "---") {
    return parser.refuse(line_mark(first == lines.end() ? 0 : first - lines.begin()),
                         format("there is no front matter here; {}", example));
  }
  const auto last = std::find_if(
      first + 1, lines.end(), [](std::string_view line) { return line == "---" || line == "..."; });
  if (last == lines.end()) {
    return parser.refuse(line_mark(first - lines.begin()),
                         "the front matter never ends; put a line `---` after it");
  }
  *first = "";
  lines.erase(last, lines.end());
  return lines;
}

// Other tools are lax about their own keys, as in `description: Use this: always`.
Lines with_only_our_keys(Lines lines) {
  for (bool is_ours = false; std::string_view & line : lines) {
    if (!line.empty() && !std::string_view(" \t#-").contains(line[0])) {
      const std::string_view key = trim(line.substr(0, line.find(':')));
      // A line with no key may be one of ours that has lost its indent.
      is_ours = key == "sandbox" || key == "name" || (is_ours && !line.contains(':'));
    }
    if (!is_ours) line = "";
  }
  return lines;
}

Result<YAML::Node> load(const yaml::Parser& parser, const Lines& lines) {
  std::string text;
  for (const std::string_view line : lines) text.append(line).push_back('\n');
  if (text.size() <= max_yaml_bytes) return parser.load(text);
  return parser.refuse({}, format("the front matter may be {} KiB at most", max_yaml_bytes / kib));
}

Failure no_sandbox(const yaml::Parser& parser, const YAML::Node& root) {
  constexpr std::array<std::string_view, 1> ours{"sandbox"};
  for (const auto& entry : root.IsMap() ? root : YAML::Node()) {
    const std::string& key = entry.first.Scalar();
    if (key == ours[0]) {
      return parser.refuse(entry.first.Mark(),
                           "`sandbox` needs a provider's or a profile's name, or an indented line");
    }
    if (const std::string advice = suggestion(key, ours); !advice.empty()) {
      return parser.refuse(entry.first.Mark(), format("there is no key {}{}", quote(key), advice));
    }
  }
  return parser.refuse(root.Mark(), "the front matter has no `sandbox`; add `sandbox: native`");
}

}  // namespace

Result<FrontMatter> read_front_matter(const yaml::Parser& parser, std::string_view text) {
  const Lines lines = TRY(fenced_lines(parser, text));
  const Result<YAML::Node> whole = load(parser, lines);
  const Result<YAML::Node> root = whole ? whole : load(parser, with_only_our_keys(lines));
  if (!root || (!whole && root->IsNull())) return Failure((root ? whole : root).error());

  std::vector<YAML::Node> sandboxes;
  std::string name;
  for (const auto& entry : root->IsMap() ? *root : YAML::Node()) {
    if (entry.first.Scalar() == "name") name = trim(entry.second.Scalar());
    if (entry.first.Scalar() != "sandbox" || entry.second.IsNull()) continue;
    if (!sandboxes.empty()) return parser.refuse(entry.first.Mark(), "'sandbox' is given twice");
    sandboxes.push_back(entry.second);
  }
  if (sandboxes.empty()) return whole ? no_sandbox(parser, *root) : Failure(whole.error());
  return FrontMatter{sandboxes.front(), name};
}

}  // namespace berth::compiler
