#include "workspace/text_diff.hpp"

#include <algorithm>
#include <span>
#include <tuple>
#include <vector>

#include "base/format.hpp"

namespace berth::workspace {
namespace {

using Lines = std::span<const std::string_view>;

constexpr std::ptrdiff_t max_distance = 1000;
constexpr std::size_t context = 3;

// Each with its newline, if it has one.
std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

// An edit script has a letter for each line of the diff: ' ', '-' or '+'.
//
// This is Myers's greedy search. After `max_distance` edits it settles for the path that has come
// furthest, so the script may cover only the beginnings of the two texts.
std::string next_edits(Lines before, Lines after) {
  // reach[d][i]: how many lines of `before` d edits can cover, of which i are deletions; or -1.
  std::vector<std::vector<std::ptrdiff_t>> reach;
  const auto y_of = [](std::ptrdiff_t x, std::ptrdiff_t edits, std::ptrdiff_t deletions) {
    return x + edits - (2 * deletions);
  };
  // Where each of the two edits that can lead to a point would leave the path.
  const auto ways_to = [&](std::ptrdiff_t edits, std::ptrdiff_t deletions) {
    const auto& earlier = reach[edits - 1];
    std::ptrdiff_t by_deleting = deletions > 0 ? earlier[deletions - 1] : -1;
    by_deleting = by_deleting >= 0 && by_deleting < std::ssize(before) ? by_deleting + 1 : -1;
    std::ptrdiff_t by_inserting = deletions < edits ? earlier[deletions] : -1;
    if (y_of(by_inserting, edits, deletions) > std::ssize(after)) by_inserting = -1;
    return std::pair(by_deleting, by_inserting);
  };

  std::ptrdiff_t edits = -1;
  std::ptrdiff_t deletions = 0;
  for (std::ptrdiff_t furthest = -1;
       edits < max_distance && furthest < std::ssize(before) + std::ssize(after);) {
    reach.emplace_back(++edits + 1, -1);
    furthest = -1;
    for (std::ptrdiff_t index = 0; index <= edits; ++index) {
      const auto [by_deleting, by_inserting] =
          edits > 0 ? ways_to(edits, index) : std::pair<std::ptrdiff_t, std::ptrdiff_t>();
      std::ptrdiff_t x = std::max(by_deleting, by_inserting);
      if (x < 0) continue;
      std::ptrdiff_t y = y_of(x, edits, index);
      for (; x < std::ssize(before) && y < std::ssize(after) && before[x] == after[y]; ++y) ++x;
      reach[edits][index] = x;
      if (x + y > furthest) std::tie(furthest, deletions) = std::pair(x + y, index);
    }
  }

  std::string script;
  for (; edits > 0; --edits) {
    const auto [by_deleting, by_inserting] = ways_to(edits, deletions);
    script.append(reach[edits][deletions] - std::max(by_deleting, by_inserting), ' ');
    script += by_deleting > by_inserting ? '-' : '+';
    if (by_deleting > by_inserting) --deletions;
  }
  script.append(reach[0][0], ' ');
  std::ranges::reverse(script);
  return script;
}

std::pair<std::size_t, std::size_t> lines_covered(std::string_view script) {
  return {script.size() - std::ranges::count(script, '+'),
          script.size() - std::ranges::count(script, '-')};
}

std::string edit_script(Lines before, Lines after) {
  std::string script;
  while (!before.empty() && !after.empty()) {
    const std::string part = next_edits(before, after);
    const auto [old_lines, new_lines] = lines_covered(part);
    before = before.subspan(old_lines);
    after = after.subspan(new_lines);
    script += part;
  }
  script.append(before.size(), '-').append(after.size(), '+');
  // Within each run of changes, people expect the old lines first.
  for (auto run = script.begin(); run != script.end();) {
    const auto end = std::find(run, script.end(), ' ');
    std::sort(run, end, std::greater{});
    run = end == script.end() ? end : end + 1;
  }
  return script;
}

std::string range_of(std::size_t lines_before, std::size_t count) {
  if (count == 1) return std::to_string(lines_before + 1);
  return format("{},{}", count == 0 ? lines_before : lines_before + 1, count);
}

}  // namespace

std::string unified_hunks(std::string_view before, std::string_view after) {
  const auto old_lines = lines_of(before);
  const auto new_lines = lines_of(after);
  const std::string script = edit_script(old_lines, new_lines);

  std::string text;
  std::size_t old_line = 0;
  std::size_t new_line = 0;
  for (std::size_t done = 0;;) {
    const std::size_t first = script.find_first_not_of(' ', done);
    if (first == std::string::npos) return text;
    const std::size_t begin = first - std::min(first - done, context);
    const std::size_t gap = script.find(std::string((2 * context) + 1, ' '), first);
    const std::size_t last = gap != std::string::npos ? gap : script.find_last_not_of(' ') + 1;
    const auto hunk = std::string_view(script).substr(begin, last + context - begin);
    old_line += begin - done;
    new_line += begin - done;
    done = begin + hunk.size();

    const auto [old_count, new_count] = lines_covered(hunk);
    text += format("@@ -{} +{} @@\n", range_of(old_line, old_count), range_of(new_line, new_count));
    for (const char edit : hunk) {
      const std::string_view line = edit == '+' ? new_lines[new_line] : old_lines[old_line];
      if (edit != '+') ++old_line;
      if (edit != '-') ++new_line;
      (text += edit) += line;
      if (!line.ends_with('\n')) text += "\n\\ No newline at end of file\n";
    }
  }
}

}  // namespace berth::workspace
