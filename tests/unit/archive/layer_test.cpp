#include <algorithm>

#include "archive/streams.hpp"
#include "support/unprivileged.hpp"

namespace berth::test {
namespace {

Result<> add_layer(const TempFolder& root, const std::vector<TarEntry>& entries) {
  return unpack_bytes(tar_of(entries), root, {.layer = true});
}

// Calls `verify` on the result of each order of the upper layer's entries.
template <typename Verify>
void in_every_order(const std::vector<TarEntry>& lower, std::vector<TarEntry> upper,
                    Verify verify) {
  std::ranges::sort(upper, {}, &TarEntry::name);
  do {
    const TempFolder root;
    must(add_layer(root, lower));
    must(add_layer(root, upper));
    verify(root);
  } while (std::ranges::next_permutation(upper, {}, &TarEntry::name).found);
}

class Layer : public testing::Test {
 protected:
  Unprivileged user;
  TempFolder root;
};

TEST_F(Layer, WhiteoutsDeleteFilesAndTreesButNotWhatLinksPointTo) {
  must(add_layer(root, {tar_file("file"), tar_file("tree/a/b"), tar_file("kept/x"),
                        tar_symlink("link", "kept")}));
  must(add_layer(root, {tar_file(".wh.file"), tar_file("./.wh.tree"), tar_file(".wh.link"),
                        tar_file(".wh.absent"), tar_file(".wh..wh.plnk/1")}));
  EXPECT_EQ(root.names(), Names{"kept"});
  EXPECT_TRUE(root.has("kept/x"));
}

TEST_F(Layer, AnOpaqueFolderKeepsOnlyThisLayersEntries) {
  in_every_order(
      {tar_file("a/old"), tar_file("a/b/old"), tar_file("a/c/old"), tar_file("beside")},
      {tar_file("a/.wh..wh..opq"), tar_file("a/new"), tar_file("a/b/new"), tar_folder("a/c")},
      [](const TempFolder& result) {
        EXPECT_EQ(result.names(), (Names{"a", "beside"}));
        EXPECT_EQ(result.names("a"), (Names{"b", "c", "new"}));
        EXPECT_EQ(result.names("a/b"), Names{"new"});
        EXPECT_EQ(result.names("a/c"), Names{});
      });
}

TEST_F(Layer, AWhiteoutSparesThisLayersEntries) {
  in_every_order({tar_file("f", "old"), tar_file("d/old")},
                 {tar_file(".wh.f"), tar_file("f", "new"), tar_file(".wh.d"), tar_file("d/new")},
                 [](const TempFolder& result) {
                   EXPECT_EQ(result.read("f"), "new");
                   EXPECT_EQ(result.names("d"), Names{"new"});
                 });
}

TEST_F(Layer, RefusesAWhiteoutThatNamesNoFile) {
  must(add_layer(root, {tar_file("a/..."), tar_file("a/b")}));
  for (const char* name : {"a/.wh.", "a/.wh..", "a/.wh..."}) {
    EXPECT_TRUE(fails(add_layer(root, {tar_file(name)}), Errc::invalid_request, "names no file"));
  }
  must(add_layer(root, {tar_file("a/.wh....")}));
  EXPECT_EQ(root.names("a"), Names{"b"});
}

TEST_F(Layer, AnEntryReplacesWhateverHasItsName) {
  must(add_layer(root, {tar_file("a/x"), tar_file("b"), tar_file("c/x")}));
  must(add_layer(root, {tar_file("a", "file"), tar_file("a/.wh.x"), tar_folder("b"),
                        tar_symlink("c", "b"), tar_file("c/y")}));
  EXPECT_EQ(root.read("a"), "file");
  EXPECT_EQ(root.names("b"), Names{"y"});
}

TEST_F(Layer, ResolvesLinksAsIfItWereTheRoot) {
  const TempFolder outside;
  outside.write("kept", "");
  must(add_layer(root, {tar_folder(outside.path()), tar_symlink("absolute", outside.path()),
                        tar_symlink("up", "../../..")}));
  must(add_layer(root, {tar_file("absolute/a"), tar_file("absolute/.wh.kept"), tar_file("up/b")}));
  EXPECT_EQ(root.names("." + outside.path()), Names{"a"});
  EXPECT_TRUE(root.has("b"));
  EXPECT_EQ(outside.names(), Names{"kept"});
}

TEST_F(Layer, ChangesTheReadOnlyFoldersOfLowerLayers) {
  must(add_layer(root, {tar_folder("./", 0555), tar_folder("a", 0), tar_folder("a/b", 0555),
                        tar_file("a/b/old"), tar_folder("gone", 0500), tar_file("gone/x")}));
  must(add_layer(root, {tar_file("a/b/c/new"), tar_file("a/b/.wh.old"), tar_file(".wh.gone")}));
  EXPECT_EQ(root.names(), Names{"a"});
  EXPECT_EQ(root.mode("."), 0555);
  EXPECT_EQ(root.mode("a"), 0);
  root.set_mode("a", 0700);
  EXPECT_EQ(root.mode("a/b"), 0555);
  EXPECT_EQ(root.names("a/b"), Names{"c"});
}

TEST_F(Layer, DoesNotGiveAFoldersModeToWhatReplacedIt) {
  must(
      add_layer(root, {tar_folder("real", 0750), tar_folder("a", 0777), tar_symlink("a", "real")}));
  EXPECT_EQ(root.mode("real"), 0750);
}

TEST_F(Layer, NeedsNoEndMarkerButAllOfEachFile) {
  const auto tar = tar_without_end({tar_file("a", std::string(tar_block, 'x'))});
  EXPECT_TRUE(fails(unpack_bytes(tar.substr(0, tar.size() - 1), root, {.layer = true}),
                    Errc::invalid_request, "cut short"));
  EXPECT_TRUE(succeeds(unpack_bytes(tar, root, {.layer = true})));
  EXPECT_TRUE(succeeds(unpack_bytes("", root, {.layer = true})));
}

}  // namespace
}  // namespace berth::test
