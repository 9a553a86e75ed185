#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>

#include <array>
#include <cstdlib>

#include "base/defer.hpp"
#include "support/real_folders.hpp"

namespace berth::tree {
namespace {

using namespace test;

class Cached : public testing::Test {
 protected:
  Saved save_again(const Saved& last) { return save(folder.fd(), objects, {.cache = &last.cache}); }

  MemoryObjects objects;
  TempFolder folder;
};

TEST_F(Cached, OnlyWhatChangedIsSent) {
  folder.write("big/file", Dice(1).bytes(mib));
  folder.write("small", "1");
  let_files_settle();
  const Saved first = save(folder.fd(), objects);
  const Saved second = save_again(first);
  EXPECT_FALSE(second.read_files);
  EXPECT_EQ(second.tree, first.tree);
  EXPECT_EQ(second.received.sent_bytes, sizeof(Tree) + 8) << "more than the end was sent";

  folder.write("small", "2");
  const Saved third = save_again(second);
  EXPECT_LT(third.received.sent_bytes, kib);
  EXPECT_EQ(files_in(objects, third.tree).at("small"), "2");
}

TEST_F(Cached, AFileIsReadAgainIfTheClockHadNotPassedItsTime) {
  folder.write("a", "1");
  const timespec changed = folder.status("a").st_ctim;
  const std::int64_t then = (changed.tv_sec * 1'000'000'000) + changed.tv_nsec;
  const auto is_read_again = [&](std::int64_t now) {
    return save_again(save(folder.fd(), objects, {.clock = [now] { return now; }})).read_files;
  };
  EXPECT_TRUE(is_read_again(then - 1));
  EXPECT_TRUE(is_read_again(then));
  EXPECT_FALSE(is_read_again(then + 5'000'000'000));
}

TEST_F(Cached, WholeSecondsAreTakenForACoarseFileSystem) {
  struct stat status{};
  status.st_ctim = {10, 0};
  EXPECT_EQ(settles_at(status), 12'000'000'000);
  status.st_ctim = {10, 5};
  EXPECT_EQ(settles_at(status), 10'000'000'006);
}

TEST_F(Cached, QuickEditsThatKeepTheSizeAndTimeAreAllSeen) {
  Saved saved;
  for (int number = 100; number < 300; ++number) {
    write_at(folder.fd(), "a", 0, std::to_string(number));
    ASSERT_EQ(::utimensat(folder.fd(), "a", std::array<timespec, 2>{}.data(), 0), 0);
    if (number % 50 == 0) let_files_settle();
    saved = save_again(saved);
    ASSERT_EQ(files_in(objects, saved.tree).at("a"), std::to_string(number));
  }
}

TEST_F(Cached, FilesOfOneNameThatChangePlacesAreNotConfused) {
  folder.write("x/a", "1");
  folder.write("y/a", "2");
  let_files_settle();
  const Saved first = save(folder.fd(), objects);
  ASSERT_EQ(::renameat2(folder.fd(), "x", folder.fd(), "y", RENAME_EXCHANGE), 0);
  EXPECT_EQ(files_in(objects, save_again(first).tree), (Files{{"x/a", "2"}, {"y/a", "1"}}));
}

TEST_F(Cached, OtherBytesUnderTheSameTimeAreALostWrite) {
  folder.write("a", "text");
  const auto finds_loss = [&](const std::string& written, time_t seconds_earlier) {
    struct stat status = folder.status("a");
    status.st_ctim.tv_sec -= seconds_earlier;
    StatCache cache;
    cache.add_file("a", status, true, file_entry(objects, "a", written).content, "");
    std::string stream;
    return must(scan(folder.fd(), sink_into(stream), {.doubted_cache = &cache})).found_lost_writes;
  };
  EXPECT_TRUE(finds_loss("lost", 0));
  EXPECT_FALSE(finds_loss("text", 0));
  EXPECT_FALSE(finds_loss("older", 1));
}

struct Layering {
  const char* name;
  const char* overlay_options;  // Null for a plain folder.
  bool is_faithful;             // It keeps hard links together, and can rename a lower folder.
};

void PrintTo(const Layering& layering, std::ostream* stream) {
  *stream << layering.name;
}

// The mount is made in a namespace that ends with the thread. Only the descriptor leads to it.
Result<UniqueFd> open_overlay(const std::string& target, const std::string& options) {
  Result<UniqueFd> opened;
  const auto mount = [&]() -> Result<UniqueFd> {
    TRY(check(::unshare(CLONE_NEWNS), "make a mount namespace, which takes root"));
    TRY(check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make it private"));
    TRY(check(::mount("overlay", target.c_str(), "overlay", 0, options.c_str()),
              "mount an overlay with {}", options));
    return open_directory(AT_FDCWD, target);
  };
  std::thread([&] { opened = mount(); }).join();
  return opened;
}

// A version that was restored, and is used directly or as a lower layer, with the restore's cache.
class Restored : public testing::TestWithParam<Layering> {
 protected:
  void SetUp() override {
    const TempFolder original;
    original.write("d/big", Dice(1).bytes(mib));
    original.write("d/inner/small", "small");
    original.write("first", "shared");
    hard_link(original.fd(), "first", "second");
    hard_link(original.fd(), "first", "third");
    last.tree = save(original.fd(), objects).tree;

    for (const char* name : {"lower", "upper", "work", "merged"}) {
      must(make_directory(layers.fd(), name));
    }
    root = must(open_directory(layers.fd(), "lower"));
    last.cache = restore(root.get(), objects, last.tree);
    if (GetParam().overlay_options == nullptr) return;

    auto overlay = open_overlay(layers.path("merged"),
                                format("lowerdir={0}/lower,upperdir={0}/upper,workdir={0}/work,{1}",
                                       layers.path(), GetParam().overlay_options));
    const char* ci = std::getenv("CI");
    if (!overlay && (ci == nullptr || std::string_view(ci) != "true")) {
      GTEST_SKIP() << overlay.error().message;
    }
    root = must(std::move(overlay));
  }

  // Also checks that what was saved restores to what the folder shows.
  Files commit() {
    last = save(root.get(), objects, {.cache = &last.cache});
    const TempFolder copy;
    restore(copy.fd(), objects, last.tree);
    EXPECT_EQ(listing_of(copy.fd()), listing_of(root.get()));
    return files_in(objects, last.tree);
  }

  MemoryObjects objects;
  TempFolder layers;
  UniqueFd root;
  Saved last;
};

TEST_P(Restored, NoFileIsReadAgain) {
  const Tree version = last.tree;
  commit();
  EXPECT_EQ(last.tree, version);
  EXPECT_FALSE(last.read_files);
}

TEST_P(Restored, AnEditThatKeepsTheSizeAndTimeIsSaved) {
  struct stat status{};
  ASSERT_EQ(::fstatat(root.get(), "d/inner/small", &status, 0), 0);
  write_at(root.get(), "d/inner/small", 0, "S");
  const std::array times{status.st_atim, status.st_mtim};
  ASSERT_EQ(::utimensat(root.get(), "d/inner/small", times.data(), 0), 0);
  must(remove_tree(root.get(), "d/big"));
  const Files files = commit();
  EXPECT_EQ(files.at("d/inner/small"), "Small");
  EXPECT_FALSE(files.contains("d/big"));
}

TEST_P(Restored, ARenamedFolderIsSavedWithoutSendingItsFiles) {
  commit();
  const bool was_renamed = ::renameat(root.get(), "d", root.get(), "e") == 0;
  ASSERT_EQ(was_renamed ? 0 : errno, GetParam().is_faithful ? 0 : EXDEV);
  if (!was_renamed) {  // As mv does then.
    must(make_directories(root.get(), "e/inner"));
    for (const std::string path : {"/big", "/inner/small"}) {
      must(write_file(root.get(), "e" + path, must(read_file(root.get(), "d" + path, gib))));
    }
    must(remove_tree(root.get(), "d"));
  }
  const Files files = commit();
  EXPECT_EQ(files.at("e/inner/small"), "small");
  EXPECT_FALSE(files.contains("d/inner/small"));
  EXPECT_EQ(last.read_files, !was_renamed);
  EXPECT_LT(last.received.sent_bytes, kib);
}

TEST_P(Restored, AnEditThroughAHardLinkIsSavedAsTheFolderShowsIt) {
  write_at(root.get(), "second", 0, "S");
  Files files = commit();
  EXPECT_EQ(files.at("second"), "Shared");
  // Without an index, the copy to the upper layer parts a name from the others.
  EXPECT_EQ(files.at("first"), GetParam().is_faithful ? "Shared" : "shared");
  EXPECT_EQ(files.at("third"), files.at("first"));

  must(remove_tree(root.get(), "first"));
  hard_link(root.get(), "d/inner/small", "new");
  write_at(root.get(), "new", 0, "S");
  files = commit();
  EXPECT_EQ(files.at("d/inner/small"), "Small");
}

// Only the first write to a mapped page moves the file's times.
TEST_P(Restored, WritesThroughADirtyMappingAreSaved) {
  auto file = must(open_at(root.get(), "d/inner/small", O_RDWR));
  void* mapping = ::mmap(nullptr, 5, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  ASSERT_NE(mapping, MAP_FAILED);
  const Defer unmap([&] { ::munmap(mapping, 5); });
  for (const char letter : {'1', '2', '3', '4'}) {
    if (letter == '3') file.reset();
    *static_cast<char*>(mapping) = letter;
    let_files_settle();
    EXPECT_EQ(commit().at("d/inner/small"), letter + std::string("mall"));
  }
}

INSTANTIATE_TEST_SUITE_P(Layers, Restored,
                         testing::Values(Layering{"Plain", nullptr, true},
                                         Layering{"Overlay", "redirect_dir=on,index=on", true},
                                         Layering{"RootlessOverlay", "userxattr,index=off", false}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace berth::tree
