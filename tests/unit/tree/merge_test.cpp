#include "tree/merge.hpp"

#include <array>
#include <set>

#include "support/trees.hpp"
#include "tree/audit.hpp"

namespace berth::tree {
namespace {

using namespace test;

class Merge : public testing::Test {
 protected:
  // Leaves where each conflict's text went in `conflicts`.
  Files merged(const Files& base, const Files& changed, const Files& head) {
    const Merged result =
        must(merge(objects, build_tree(objects, base), build_tree(objects, changed),
                   build_tree(objects, head), "me"));
    must(audit(objects, result.tree, {}, roomy));
    conflicts.clear();
    for (const auto& [path, kept_as] : result.conflicts) conflicts[path] = kept_as;
    return files_in(objects, result.tree);
  }

  MemoryObjects objects;
  std::map<std::string, std::string> conflicts;
};

TEST_F(Merge, ChangesToDifferentFilesAreAllTaken) {
  EXPECT_EQ(merged({{"d/a", "0"}, {"d/b", "0"}, {"x", "0"}, {"y", "0"}},
                   {{"d/a", "C"}, {"d/b", "0"}, {"both", "same"}, {"y", "0"}},
                   {{"d/a", "0"}, {"d/b", "H"}, {"both", "same"}, {"x", "0"}}),
            (Files{{"d/a", "C"}, {"d/b", "H"}, {"both", "same"}}));
  EXPECT_TRUE(conflicts.empty());
}

TEST_F(Merge, BothTextsOfOneFileSurvive) {
  EXPECT_EQ(merged({{"d/n.md", "0"}}, {{"d/n.md", "C"}}, {{"d/n.md", "H"}}),
            (Files{{"d/n.md", "H"}, {"d/n.conflict-me.md", "C"}}));
  EXPECT_EQ(conflicts, (Files{{"d/n.md", "d/n.conflict-me.md"}}));
}

TEST_F(Merge, AnEarlierConflictIsNotOverwritten) {
  EXPECT_EQ(merged({}, {{".rc", "C"}}, {{".rc", "H"}, {".rc.conflict-me", "old"}}),
            (Files{{".rc", "H"}, {".rc.conflict-me", "old"}, {".rc.conflict-me-2", "C"}}));
}

TEST_F(Merge, ALongNameIsShortenedBetweenCharacters) {
  std::string name;
  while (name.size() < 250) name += "中";
  name += ".m";
  const Files files = merged({}, {{name, "C"}}, {{name, "H"}});
  EXPECT_EQ(files.at(conflicts.at(name)), "C");
  EXPECT_TRUE(is_utf8(conflicts.at(name)));
}

TEST_F(Merge, AnEditWinsOverADeletion) {
  const Files base{{"d/edited", "0"}, {"d/plain", "0"}};
  const Files edited{{"d/edited", "1"}, {"d/plain", "0"}};
  EXPECT_EQ(merged(base, edited, {}), (Files{{"d/edited", "1"}}));
  EXPECT_EQ(conflicts, (Files{{"d/edited", ""}}));
  EXPECT_EQ(merged(base, {}, edited), (Files{{"d/edited", "1"}}));
  EXPECT_EQ(conflicts, (Files{{"d/edited", ""}}));
}

TEST_F(Merge, AFileAndAFolderOfOneNameBothSurvive) {
  EXPECT_EQ(merged({}, {{"a", "C"}}, {{"a/b", "H"}}),
            (Files{{"a/b", "H"}, {"a.conflict-me", "C"}}));
  EXPECT_EQ(merged({}, {{"a/b", "C"}}, {{"a", "H"}}),
            (Files{{"a", "H"}, {"a.conflict-me/b", "C"}}));
}

TEST_F(Merge, AModeJoinsAnEditAndATimeIsNoChange) {
  const auto with = [&](const std::string& text, std::uint16_t mode, std::int64_t seconds = 0) {
    Entry entry = file_entry(objects, "a", text);
    entry.mode = mode;
    entry.modified.seconds = seconds;
    return must(write_folder(objects, {entry}));
  };
  const auto onto_base = [&](const Tree& changed, const Tree& head) {
    const Merged result = must(merge(objects, with("0", 0644), changed, head, "me"));
    EXPECT_TRUE(result.conflicts.empty());
    return result.tree;
  };
  EXPECT_EQ(onto_base(with("0", 0755), with("1", 0644)), with("1", 0755));
  EXPECT_EQ(onto_base(with("1", 0644), with("0", 0755)), with("1", 0755));
  EXPECT_EQ(onto_base(with("0", 0644, 9), with("1", 0644)), with("1", 0644));
  EXPECT_EQ(onto_base(with("0", 0644, 9), {}), Tree{});
}

// Every text that it writes is new, so each can be traced.
Files edited(Files files, Dice& dice, std::string_view side) {
  constexpr std::array names{"a", "b", "a.conflict-me"};
  for (std::size_t count = dice.below(7); count > 0; --count) {
    std::string path = dice.pick(names);
    for (std::size_t more = dice.below(3); more > 0; --more) (path += '/') += dice.pick(names);
    std::erase_if(files, [&](const auto& file) {
      return (file.first + '/').starts_with(path + '/') || path.starts_with(file.first + '/');
    });
    if (dice.below(4) > 0) files[path] = format("{}{}", side, count);
  }
  return files;
}

std::set<std::string> texts_of(const Files& files) {
  std::set<std::string> texts;
  for (const auto& [path, text] : files) texts.insert(text);
  return texts;
}

TEST_F(Merge, NoTextIsLostAndNoneComesBack) {
  int with_conflicts = 0;
  for (std::uint32_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(format("seed {}", seed));
    Dice dice(seed);
    const Files base = edited({}, dice, "base");
    const Files changed = edited(base, dice, "changed");
    const Files head = edited(base, dice, "head");
    ASSERT_EQ(merged(base, changed, base), changed);
    ASSERT_EQ(merged(base, base, head), head);

    std::set<std::string> expected = texts_of(changed);
    expected.merge(texts_of(head));
    for (const auto& text : texts_of(base)) {
      if (!texts_of(changed).contains(text) || !texts_of(head).contains(text)) expected.erase(text);
    }
    const Files result = merged(base, changed, head);
    ASSERT_EQ(texts_of(result), expected);
    ASSERT_EQ(result.size(), expected.size());
    with_conflicts += conflicts.empty() ? 0 : 1;
    ASSERT_EQ(texts_of(merged(base, changed, result)), expected) << "when it is repeated";
  }
  EXPECT_GT(with_conflicts, 50);
}

TEST_F(Merge, RepeatingItMakesNoSecondCopy) {
  const Files once = merged({{"a", "0"}}, {{"a", "C"}}, {{"a", "H"}});
  EXPECT_EQ(merged({{"a", "0"}}, {{"a", "C"}}, once), once);
}

}  // namespace
}  // namespace berth::tree
