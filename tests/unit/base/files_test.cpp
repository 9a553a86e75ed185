#include "base/files.hpp"

#include <linux/openat2.h>

#include "support/temp_folder.hpp"
#include "support/unprivileged.hpp"

namespace berth::test {
namespace {

class Files : public testing::Test {
 protected:
  Unprivileged user;
  TempFolder folder;
};

TEST_F(Files, ReadsOnlyRegularFilesWithinTheLimit) {
  folder.write("file", "12345");
  ASSERT_EQ(::mkfifoat(folder.fd(), "fifo", 0600), 0);
  EXPECT_EQ(must(read_file(folder.fd(), "file", 5)), "12345");
  EXPECT_TRUE(fails(read_file(folder.fd(), "file", 4), Errc::too_large, "'file'"));
  EXPECT_TRUE(fails(read_file(folder.fd(), "fifo"), Errc::invalid_request, "'fifo'"));
  EXPECT_TRUE(fails(read_file(folder.fd(), "absent"), Errc::file_not_found, "'absent'"));
}

TEST_F(Files, WritingReplacesContentButFollowsNoLink) {
  folder.write("file", "longer");
  folder.symlink("link", "file");
  must(write_file(folder.fd(), "file", "new"));
  EXPECT_FALSE(write_file(folder.fd(), "link", "other"));
  EXPECT_EQ(folder.read("file"), "new");
}

TEST_F(Files, ASettingMustExist) {
  EXPECT_TRUE(fails(write_setting(folder.fd(), "setting", "1"), Errc::file_not_found));
  folder.write("setting", "0");
  must(write_setting(folder.fd(), "setting", "1"));
  EXPECT_EQ(folder.read("setting"), "1");
}

TEST_F(Files, ResolvesBeneathAFolder) {
  folder.write("file", "");
  folder.symlink("relative", "file");
  folder.symlink("absolute", folder.path("file"));
  folder.symlink("rooted", "/file");
  EXPECT_TRUE(succeeds(open_resolved(folder.fd(), "relative", O_RDONLY, RESOLVE_BENEATH)));
  EXPECT_FALSE(open_resolved(folder.fd(), "absolute", O_RDONLY, RESOLVE_BENEATH));
  EXPECT_TRUE(succeeds(open_resolved(folder.fd(), "rooted", O_RDONLY, RESOLVE_IN_ROOT)));
}

TEST_F(Files, MakesFoldersUnlessAFileIsInTheWay) {
  must(make_directories(folder.fd(), "a/b/c", 0700));
  EXPECT_EQ(folder.mode("a/b/c"), 0700);
  EXPECT_TRUE(succeeds(make_directories(folder.fd(), "a/b/c")));
  folder.write("file", "");
  EXPECT_TRUE(fails(make_directories(folder.fd(), "file"), Errc::not_a_directory));
  EXPECT_TRUE(fails(make_directories(folder.fd(), "file/a"), Errc::not_a_directory));
}

TEST_F(Files, ListsMoreNamesThanOneReadReturns) {
  std::vector<std::string> names;
  for (int number = 100; number < 400; ++number) {
    folder.write(names.emplace_back(std::to_string(number) + std::string(200, 'n')), "");
  }
  EXPECT_EQ(must(sorted_names(folder.fd())), names);
}

TEST_F(Files, RemovesATreeDeeperThanAnyPath) {
  auto level = must(open_directory(folder.fd(), "."));
  for (int depth = 0; depth < 3000; ++depth) {
    must(make_directory(level.get(), "deep"));
    level = must(open_directory(level.get(), "deep"));
  }
  must(write_file(level.get(), "file", ""));
  level.reset();
  EXPECT_TRUE(succeeds(remove_tree(folder.fd(), "deep")));
  EXPECT_FALSE(folder.has("deep"));
}

TEST_F(Files, RemovesFoldersThatShutTheirOwnerOut) {
  folder.write("tree/closed/read-only/file", "", 0);
  folder.set_mode("tree/closed/read-only", 0500);
  folder.set_mode("tree/closed", 0);
  folder.set_mode("tree", 0500);
  ASSERT_TRUE(fails(write_file(folder.fd(), "tree/new", ""), Errc::permission_denied));
  EXPECT_TRUE(succeeds(remove_tree(folder.fd(), "tree")));
  EXPECT_FALSE(folder.has("tree"));
}

TEST_F(Files, RemovingFollowsNoLinkAndAcceptsNothing) {
  folder.write("kept/file", "");
  folder.write("tree/file", "");
  folder.symlink("tree/link", "../kept");
  folder.symlink("link", "kept");
  for (const char* name : {"tree", "link", "absent"}) must(remove_tree(folder.fd(), name));
  EXPECT_EQ(folder.names(), std::vector<std::string>{"kept"});
  EXPECT_TRUE(folder.has("kept/file"));
}

TEST(Paths, Split) {
  const auto parts = [](std::string_view path) {
    const auto [parent, name] = split_path(path);
    return name + " in " + parent;
  };
  EXPECT_EQ(parts("a/b/"), "b in a");
  EXPECT_EQ(parts("b"), "b in .");
  EXPECT_EQ(parts("/b"), "b in /");
  EXPECT_EQ(parts("//"), ". in /");
}

TEST(Paths, WithinGoesByWholeNames) {
  EXPECT_TRUE(is_within("/work", "/work"));
  EXPECT_TRUE(is_within("/work/a", "/work"));
  EXPECT_TRUE(is_within("/work", "/"));
  EXPECT_FALSE(is_within("/workspace", "/work"));
  EXPECT_FALSE(is_within("/", "/work"));
}

}  // namespace
}  // namespace berth::test
