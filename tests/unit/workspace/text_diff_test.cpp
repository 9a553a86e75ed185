#include "workspace/text_diff.hpp"

#include <array>

#include "support/trees.hpp"

namespace berth::workspace {
namespace {

using test::Dice;
using Lines = std::vector<std::string>;

// Each with its newline, if it has one.
Lines lines_of(std::string_view text) {
  Lines lines;
  for (const auto line : split(text, '\n')) lines.push_back(std::string(line) + '\n');
  if (lines.empty()) return lines;
  lines.back().pop_back();
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

void require(bool holds, const std::string& line) {
  if (!holds) throw std::runtime_error("the diff is wrong at " + quote(line));
}

// "-3,2" is the lines from 2 up to 4, counting from 0.
std::pair<std::size_t, std::size_t> range_in(std::string_view word) {
  const auto numbers = split(word.substr(1), ',');
  const std::size_t count = numbers.size() > 1 ? parse_number<std::size_t>(numbers[1]).value() : 1;
  const std::size_t begin = parse_number<std::size_t>(numbers[0]).value() - (count > 0 ? 1 : 0);
  return {begin, begin + count};
}

// As patch(1) would, but with no allowance for a wrong number or line.
std::string patched(std::string_view text, std::string_view hunks) {
  Lines diff;
  for (const std::string& line : lines_of(hunks)) {
    if (line.starts_with('\\')) {
      diff.back().pop_back();
    } else {
      diff.push_back(line);
    }
  }
  const Lines old = lines_of(text);
  Lines made;
  std::size_t used = 0;
  for (std::size_t next = 0; next < diff.size();) {
    const std::string& header = diff[next++];
    const auto [old_begin, old_end] = range_in(split(header, ' ').at(1));
    const auto [new_begin, new_end] = range_in(split(header, ' ').at(2));
    while (used < old_begin) made.push_back(old.at(used++));
    require(used == old_begin && made.size() == new_begin, header);
    for (; next < diff.size() && diff[next][0] != '@'; ++next) {
      const std::string& line = diff[next];
      if (line[0] != '+') require(old.at(used++) == line.substr(1), line);
      if (line[0] != '-') made.push_back(line.substr(1));
    }
    require(used == old_end && made.size() == new_end, header);
  }
  while (used < old.size()) made.push_back(old[used++]);
  return join(made, "");
}

std::size_t edits_in(std::string_view hunks) {
  return std::ranges::count_if(split(hunks, '\n'), [](std::string_view line) {
    return line.starts_with('+') || line.starts_with('-');
  });
}

std::size_t fewest_edits(const Lines& before, const Lines& after) {
  std::vector<std::size_t> common(after.size() + 1);
  for (const std::string& line : before) {
    const auto above = common;
    for (std::size_t index = 0; index < after.size(); ++index) {
      common[index + 1] =
          line == after[index] ? above[index] + 1 : std::max(above[index + 1], common[index]);
    }
  }
  return before.size() + after.size() - (2 * common.back());
}

TEST(TextDiff, LooksAsDiffWouldHaveIt) {
  EXPECT_EQ(unified_hunks("a\n", "a\n"), "");
  EXPECT_EQ(unified_hunks("", "a\n"), "@@ -0,0 +1 @@\n+a\n");
  EXPECT_EQ(unified_hunks("a\n", "a"), "@@ -1 +1 @@\n-a\n+a\n\\ No newline at end of file\n");
  EXPECT_EQ(unified_hunks("x\n1\n2\n3\n4\n5\n6\n7\ny\n", "1\n2\n3\n4\n5\n6\n7\nz\n"),
            "@@ -1,4 +1,3 @@\n-x\n 1\n 2\n 3\n@@ -6,4 +5,4 @@\n 5\n 6\n 7\n-y\n+z\n");
}

TEST(TextDiff, SmallDiffsApplyAndAreMinimal) {
  constexpr std::array choices{"a\n", "b\n", "c\n", "\n", "-\r\n", "@@\n", "\\", "+"};
  Dice dice(1);
  for (int round = 0; round < 1000; ++round) {
    std::string before;
    std::string after;
    const std::size_t rarity = 2 + dice.below(20);
    for (std::size_t count = dice.below(40); count > 0; --count) {
      const char* line = dice.pick(choices);
      if (dice.below(rarity) > 0) before += line;
      if (dice.below(rarity) > 0) after += line;
    }
    const std::string hunks = unified_hunks(before, after);
    ASSERT_EQ(patched(before, hunks), after) << hunks;
    ASSERT_EQ(edits_in(hunks), fewest_edits(lines_of(before), lines_of(after))) << hunks;
  }
}

// A search that is quadratic in time or memory would not get through these.
TEST(TextDiff, LargeDiffsApply) {
  std::string before;
  std::string after;
  for (int number = 0; number < 100'000; ++number) {
    before += format("{}\n", number);
    after += format("{}{}\n", number, number % 100 == 0 ? " changed" : "");
  }
  const std::string hunks = unified_hunks(before, after);
  EXPECT_TRUE(patched(before, hunks) == after);
  EXPECT_EQ(edits_in(hunks), 2000U);

  const std::string unrelated(3000, '\n');
  before.resize(15'000);
  EXPECT_TRUE(patched(before, unified_hunks(before, unrelated)) == unrelated);
}

}  // namespace
}  // namespace berth::workspace
