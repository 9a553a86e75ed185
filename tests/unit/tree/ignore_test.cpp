#include "tree/ignore.hpp"

#include <sys/wait.h>

#include <array>
#include <set>

#include "base/process.hpp"
#include "support/real_folders.hpp"

namespace berth::tree {
namespace {

using namespace test;

class Ignore : public testing::Test {
 protected:
  Ignore() {
    for (const std::string parent : {"", "a/", "a/b/", "a/b/a/", "b.d/", "b.d/a/"}) {
      for (const char* name : {"c", "ab", "x.o", ".o", "X", "c ", "#c", "!c", "*", "[c]", "é"}) {
        folder.write(parent + name, "");
        paths.push_back(parent + name);
      }
    }
    git({"init", "--quiet", "--template="});
  }

  std::string git(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"/usr/bin/env", "git", "--git-dir", scratch.path("git"),
                                         "--work-tree", folder.path(), "-C", folder.path()});
    scratch.write("input", join(paths, std::string_view("\0", 1)));
    const auto input = must(open_at(scratch.fd(), "input", O_RDONLY));
    Pipe output = must(make_pipe());
    const std::array<std::string, 2> environment{"PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1"};
    const pid_t child =
        must(spawn(arguments, environment, std::array{input.get(), output.write.get(), 2}));
    output.write.reset();
    std::string text = must(read_all(output.read.get(), mib));
    const int status = must(wait_for_child(child));
    if (!WIFEXITED(status) || WEXITSTATUS(status) > 1) throw std::runtime_error("git failed");
    return text;
  }

  // Returns how many files are ignored.
  std::size_t compare_with_git(const std::string& top, const std::string& inner = "") {
    for (const std::string name : {".gitignore", ignore_file_name}) {
      folder.write(name, top);
      folder.write("a/" + name, inner);
    }
    const std::string answer = git({"check-ignore", "--no-index", "--stdin", "-z"});
    const auto listed = split(answer, '\0');
    const std::set<std::string_view> ignored(listed.begin(), listed.end());
    const Files saved = files_in(objects, save(folder.fd(), objects).tree);
    std::string differences;
    for (const std::string& path : paths) {
      if (saved.contains(path) != ignored.contains(path)) continue;
      differences += format(" {} {};", saved.contains(path) ? "saved" : "left out", quote(path));
    }
    EXPECT_EQ(differences, "") << "with " << quote(top) << " and, in a, " << quote(inner);
    return std::ranges::count(answer, '\0');
  }

  MemoryObjects objects;
  TempFolder folder;
  TempFolder scratch;
  std::vector<std::string> paths;
};

TEST_F(Ignore, AgreesWithGitOnEachKindOfPattern) {
  EXPECT_EQ(compare_with_git(""), 0U);
  EXPECT_EQ(compare_with_git("*"), paths.size());
  const std::string_view patterns =
      "c|/c|c/|a/|/a/|a/b|a/b/|b/a|*.o|/*.o|?|??|a*|*b|a/*|a/*/c|*/c|/*/|**|**/|/**|**/c|**/a/c|"
      "a/**|a/**/|a/**/c|a/**/**/c|**/a/**|***/c|a**|**b|a/**b|[a-c]|[!a-c]|[^a-c]|[]c]|"
      "[[:upper:]]|[[:nope:]]|\\[c]|[c|\\*|\\c|c\\|#c|\\#c|!c|\\!c|c  |c\\ |c\\  | c|x|é|/|//c|"
      "a//c|./c|a/../c|!|c\r\nab\r\n|\xEF\xBB\xBF"
      "c|*\n!c|*\n!*/\n!c|a/\n!a/c|a/*\n!a/c|!c\nc|c\n!/c|/*\n!/a\n/a/*\n!/a/b";
  for (const auto pattern : split(patterns, '|')) compare_with_git(std::string(pattern));
}

TEST_F(Ignore, AgreesWithGitOnRandomFilesAtTwoDepths) {
  constexpr std::array parts{"a", "b", "c", "*", "**", "?", "*.?", "a*", "[ab]", "b.d"};
  Dice dice(1);
  const auto rules = [&] {
    std::string text;
    for (std::size_t lines = 1 + dice.below(3); lines > 0; --lines) {
      text += dice.pick(std::array{"", "", "", "/", "!", "!/"});
      for (std::size_t more = dice.below(3); more > 0; --more) (text += dice.pick(parts)) += '/';
      text += dice.pick(parts);
      text += dice.below(4) == 0 ? "/\n" : "\n";
    }
    return text;
  };
  std::set<std::size_t> counts;
  for (int round = 0; round < 120; ++round) {
    const std::string top = rules();
    counts.insert(compare_with_git(top, rules()));
  }
  EXPECT_GT(counts.size(), 10U);
}

TEST_F(Ignore, OnlyItsOwnFileCountsAndOnlyIfAsked) {
  folder.write(".gitignore", "*");
  EXPECT_EQ(save(folder.fd(), objects).received.ignored_count, 0U);
  folder.write(ignore_file_name, "/a\n/c");
  EXPECT_EQ(save(folder.fd(), objects).received.ignored_count, 2U);
  EXPECT_EQ(save(folder.fd(), objects, {.with_ignore_files = false}).received.ignored_count, 0U);
}

}  // namespace
}  // namespace berth::tree
