#include <iconv.h>

#include "archive/entry.hpp"
#include "archive/streams.hpp"
#include "support/unprivileged.hpp"

namespace berth::test {
namespace {

class Unpack : public testing::Test {
 protected:
  Result<> unpack(const std::vector<TarEntry>& entries,
                  const archive::UnpackOptions& options = {}) {
    return unpack_bytes(tar_of(entries), folder, options);
  }

  // The folder beside the destination, as a path from it.
  [[nodiscard]] std::string way_out() const { return "../" + split_path(outside.path()).name; }

  TempFolder folder;
  TempFolder outside;
};

TEST_F(Unpack, MakesMissingParentsAndStripsLeadingSlashes) {
  must(unpack({tar_file("/a//b/./c", "x"), tar_folder("a", 0750)}));
  EXPECT_EQ(folder.read("a/b/c"), "x");
  EXPECT_EQ(folder.mode("a"), 0750);
  EXPECT_EQ(folder.mode("a/b"), 0755);
}

TEST_F(Unpack, LeavesTheModeOfTheDestinationAlone) {
  must(unpack({tar_folder("./", 0777)}));
  EXPECT_EQ(folder.mode("."), 0700);
  EXPECT_TRUE(fails(unpack({tar_file(".")}), Errc::invalid_request, "without a name"));
}

TEST_F(Unpack, RefusesDotDot) {
  EXPECT_TRUE(fails(unpack({tar_file(way_out() + "/x")}), Errc::invalid_request, "'..'"));
  EXPECT_EQ(outside.names(), Names{});
  EXPECT_TRUE(succeeds(unpack({tar_file("..x/x..")})));
}

TEST_F(Unpack, WritesThroughALinkOnlyIfItStaysInside) {
  for (const auto& target : {outside.path(), way_out()}) {
    for (const char* name : {"link/x", "link/new/x"}) {
      EXPECT_TRUE(fails(unpack({tar_symlink("link", target), tar_file(name)}),
                        Errc::invalid_request, "leaves the destination"));
    }
  }
  EXPECT_EQ(outside.names(), Names{});
  must(unpack({tar_folder("real"), tar_symlink("link", "real"), tar_file("link/x")}));
  EXPECT_TRUE(folder.has("real/x"));
}

TEST_F(Unpack, ReplacesAFinalLinkInsteadOfFollowingIt) {
  outside.write("file", "old");
  must(unpack({tar_symlink("a", outside.path("file")), tar_file("a", "new", 0777),
               tar_symlink("b", outside.path()), tar_folder("b", 0777)}));
  EXPECT_EQ(folder.read("a"), "new");
  EXPECT_TRUE(S_ISDIR(folder.status("b").st_mode));
  EXPECT_EQ(outside.read("file"), "old");
  EXPECT_EQ(outside.mode("."), 0700);
}

TEST_F(Unpack, MakesHardLinksOnlyToWhatIsInside) {
  outside.write("file", "");
  folder.symlink("out", outside.path());
  folder.symlink("alias", outside.path("file"));
  for (const auto& target : {way_out() + "/file", outside.path("file"), std::string("out/file")}) {
    EXPECT_FALSE(unpack({tar_hard_link("link", target)})) << target;
  }
  must(unpack({tar_hard_link("link", "alias")}));
  EXPECT_TRUE(S_ISLNK(folder.status("link").st_mode));
  EXPECT_EQ(outside.status("file").st_nlink, 1);
}

TEST_F(Unpack, RepeatsAHardLinkWithoutLeavingADraft) {
  must(unpack({tar_file("a"), tar_hard_link("b", "a"), tar_hard_link("b", "./a")}));
  EXPECT_EQ(folder.names(), (Names{"a", "b"}));
  EXPECT_EQ(folder.status("a").st_nlink, 2);
}

TEST_F(Unpack, MergesButRefusesAFileOverAFolder) {
  folder.write("d/kept", "kept");
  folder.write("d/changed", "old");
  EXPECT_TRUE(fails(unpack({tar_file("d")}), Errc::is_a_directory, "'d'"));
  must(unpack({tar_folder("d"), tar_file("d/changed", "new")}));
  EXPECT_EQ(folder.read("d/kept"), "kept");
  EXPECT_EQ(folder.read("d/changed"), "new");
}

TEST_F(Unpack, FillsReadOnlyFoldersBeforeClosingThem) {
  const Unprivileged user;
  const TempFolder owned;
  const auto tar = tar_of({tar_folder("a/b", 0555), tar_folder("a", 0), tar_file("a/b/c", "x")});
  must(unpack_bytes(tar, owned));
  EXPECT_EQ(owned.mode("a"), 0);
  owned.set_mode("a", 0700);
  EXPECT_EQ(owned.mode("a/b"), 0555);
  EXPECT_EQ(owned.status("a/b").st_mtime, TarEntry{}.time);

  // Only an archive that holds the folder may open it up.
  EXPECT_TRUE(fails(unpack_bytes(tar_of({tar_file("a/b/d")}), owned), Errc::permission_denied));
  EXPECT_TRUE(succeeds(unpack_bytes(tar, owned)));
}

TEST_F(Unpack, DropsSetuidForTheCaller) {
  must(unpack({{.name = "su", .mode = 06755, .owner = 42}}));
  EXPECT_EQ(folder.mode("su"), 0755);
  EXPECT_EQ(folder.status("su").st_uid, ::geteuid());
}

TEST_F(Unpack, ShiftsOwnersAndKeepsSetuid) {
  if (::geteuid() != 0) GTEST_SKIP() << "needs root";
  must(unpack({{.name = "implied/su", .mode = 06755, .owner = 42},
               {.name = "far", .type = '5', .owner = 65536},
               {.name = "link", .type = '2', .target = "far", .owner = 7}},
              {.owners = archive::Owners::archive, .id_shift = 100000}));
  EXPECT_EQ(folder.mode("implied/su"), 06755);
  EXPECT_EQ(folder.status("implied/su").st_gid, 100042);
  EXPECT_EQ(folder.status("implied").st_uid, 100000);
  EXPECT_EQ(folder.status("far").st_uid, 165534);
  EXPECT_EQ(folder.status("link").st_uid, 100007);
}

TEST_F(Unpack, SkipsDevicesAndTakesWhiteoutsForFiles) {
  must(unpack({{.name = "tty", .type = '3'}, {.name = "disk", .type = '4'}, tar_file(".wh.a")}));
  EXPECT_EQ(folder.names(), Names{".wh.a"});
}

TEST_F(Unpack, KeepsTheBytesOfPaxNames) {
  for (const std::string name : {"中文", "e\u0301", "\u00e9", "tag\U000e0041", "\xff"}) {
    must(unpack({tar_pax("path", name), tar_file("?", name), tar_pax("linkpath", name),
                 tar_symlink("link", "?")}));
    EXPECT_EQ(folder.read(name), name);
    EXPECT_EQ(must(read_link(folder.fd(), "link")), name);
  }
}

TEST_F(Unpack, CannotLoadCharacterSetConverters) {
  EXPECT_EQ(reinterpret_cast<std::intptr_t>(::iconv_open("ASCII", "UTF-8")), -1);
}

TEST_F(Unpack, RestoresHoles) {
  auto header = tar_pax("GNU.sparse.size", "3000000");
  header.content += tar_pax("GNU.sparse.map", "1000000,4").content;
  must(unpack({header, tar_file("sparse", "data")}));
  EXPECT_TRUE(folder.read("sparse") ==
              std::string(1000000, '\0') + "data" + std::string(1999996, '\0'));
  EXPECT_LT(folder.status("sparse").st_blocks * 512, 1000000);
}

TEST_F(Unpack, FailsWhereverTheStreamIsCutAndKeepsFilesWhole) {
  const std::string name(120, 'n');
  const std::string content(2 * tar_block, 'x');
  const auto body = tar_without_end({tar_file(name, content), tar_file("new", content)});
  for (std::size_t length = 0; length < body.size() + tar_block; length += tar_block / 2) {
    const TempFolder target;
    target.write(name, "old");
    std::string cut = body;
    cut.resize(length);
    EXPECT_TRUE(fails(unpack_bytes(cut, target), Errc::invalid_request)) << length;
    for (const auto& found : target.names()) {
      EXPECT_TRUE(target.read(found) == content || target.read(found) == "old") << length;
    }
    EXPECT_TRUE(target.has(name));
  }
  EXPECT_TRUE(succeeds(unpack_bytes(body + std::string(tar_block, '\0'), folder)));
}

TEST_F(Unpack, SaysWhatIsWrongWithAStream) {
  const auto refused = [&](const std::string& bytes, std::string_view words) {
    return fails(unpack_bytes(bytes, folder), Errc::invalid_request, words);
  };
  const std::string noise(4 * tar_block, 'x');
  EXPECT_TRUE(refused("", "empty"));
  EXPECT_TRUE(refused(noise, "not a tar"));
  EXPECT_TRUE(refused("\x1f\x8b\x08" + noise, "gzip"));
  EXPECT_TRUE(refused("\x28\xb5\x2f\xfd", "zstd"));
  EXPECT_TRUE(refused(tar_without_end({tar_file("a")}), "cut short"));
  EXPECT_TRUE(refused(tar_without_end({tar_file("a")}) + noise, "damaged"));
  EXPECT_TRUE(succeeds(unpack({})));
  EXPECT_TRUE(succeeds(unpack({tar_file("BZh")})));
}

TEST_F(Unpack, ReadsItsInputToTheEnd) {
  const auto input = memory_file();
  const auto tar = tar_of({tar_file("a")}) + std::string(3 * archive::block_size, '\0');
  must(write_all(input.get(), tar));
  ::lseek(input.get(), 0, SEEK_SET);
  must(archive::unpack(input.get(), folder.fd()));
  EXPECT_EQ(::lseek(input.get(), 0, SEEK_CUR), tar.size());
}

TEST_F(Unpack, LimitsDepth) {
  EXPECT_TRUE(fails(unpack({tar_file(nested(archive::max_depth + 1))}), Errc::too_large));
  EXPECT_TRUE(succeeds(unpack({tar_file(nested(archive::max_depth))})));
}

}  // namespace
}  // namespace berth::test
