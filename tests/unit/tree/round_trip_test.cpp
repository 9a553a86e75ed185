#include <array>

#include "support/real_folders.hpp"
#include "support/unprivileged.hpp"

namespace berth::tree {
namespace {

using namespace test;

// Does what a workload might. An edit that the kernel refuses is just not made.
class Editor {
 public:
  Editor(int root, std::uint32_t seed) : root_(root), dice_(seed) {}

  void edit() {
    folders_ = {"."};
    files_ = others_ = {"missing"};
    walk(root_, [&](const std::string& path, const struct stat& status) {
      if (S_ISREG(status.st_mode)) files_.push_back(path);
      (S_ISDIR(status.st_mode) ? folders_ : others_).push_back(path);
    });
    const std::string fresh = new_path();
    const std::string old = dice_.pick(dice_.below(3) == 0 ? folders_ : others_);
    const char* path = old == "." ? "missing" : old.c_str();
    switch (dice_.below(14)) {
      case 0:
      case 1: ::mkdirat(root_, fresh.c_str(), 0755); break;
      case 2:
      case 3:
      case 4: write(open_at(root_, fresh, O_WRONLY | O_CREAT | O_EXCL, 0644)); break;
      case 5: write(open_at(root_, dice_.pick(files_), O_WRONLY)); break;
      case 6: ignore(::symlinkat(dice_.pick(targets), root_, fresh.c_str())); break;
      case 7: ::mkfifoat(root_, fresh.c_str(), 0644); break;
      case 8:
      case 9: ignore(::linkat(root_, dice_.pick(others_).c_str(), root_, fresh.c_str(), 0)); break;
      case 10: ::renameat(root_, path, root_, fresh.c_str()); break;
      case 11: ::fchmodat(root_, path, dice_.pick(modes), AT_SYMLINK_NOFOLLOW); break;
      case 12: set_time(path); break;
      default: ignore(remove_tree(root_, path));
    }
  }

 private:
  static constexpr std::array targets{"a", "../b", "/no/such/place", "\xff\n", "./a//b/"};
  static constexpr std::array<mode_t, 10> modes{0,    0100, 0200,  0400,  0444,
                                                0555, 0777, 01777, 02750, 04755};

  // Few names, so that one comes to mean another kind of thing.
  std::string new_path() {
    const std::array<std::string, 9> names{
        "a", "b", "a.b", "a b", "-\n", ".git", "\xff\x01\\", "é", std::string(max_name_size, 'n')};
    const std::string folder = dice_.pick(folders_);
    return folder + "/" + dice_.pick(names);
  }

  void write(const Result<UniqueFd>& file) {
    if (!file) return;
    const std::string bytes = dice_.bytes(dice_.below(dice_.below(15) == 0 ? 600 * kib : 40));
    const auto offset = static_cast<off_t>(dice_.below(6) == 0 ? dice_.below(200 * kib) : 0);
    must(check(::pwrite(file->get(), bytes.data(), bytes.size(), offset), "write"));
    if (dice_.below(6) > 0) return;
    must(check(::ftruncate(file->get(), offset * static_cast<off_t>(dice_.below(3))), "resize"));
  }

  void set_time(const char* path) {
    const timespec time{static_cast<time_t>(dice_.below(4'000'000'000)) - 1'000'000'000,
                        static_cast<long>(dice_.below(1'000'000'000))};
    ::utimensat(root_, path, std::array{time, time}.data(), AT_SYMLINK_NOFOLLOW);
  }

  int root_;
  Dice dice_;
  std::vector<std::string> folders_;
  std::vector<std::string> files_;
  std::vector<std::string> others_;  // All but folders.
};

// Each round goes on in the copy that the last restored, with that copy's stat cache.
void check_random_history(std::uint32_t seed) {
  SCOPED_TRACE(format("seed {}", seed));
  MemoryObjects objects;
  auto working = std::make_unique<TempFolder>();
  const TempFolder follower;
  Saved last;
  for (std::uint32_t round = 0; round < 5; ++round) {
    Editor editor(working->fd(), (seed * 100) + round);
    for (int count = round == 0 ? 40 : 12; count > 0; --count) editor.edit();
    const std::string listing = listing_of(working->fd());
    Saved saved = save(working->fd(), objects, {.cache = &last.cache});
    ASSERT_EQ(saved.received.skipped_count, 0U);
    ASSERT_EQ(listing_of(working->fd()), listing) << "the scan changed the folder";

    auto fresh = std::make_unique<TempFolder>();
    StatCache cache = restore(fresh->fd(), objects, saved.tree);
    ASSERT_EQ(listing_of(fresh->fd()), listing);
    ASSERT_EQ(update(follower.fd(), objects, last.tree, saved.tree), 0U);
    ASSERT_EQ(listing_of(follower.fd()), listing);

    last = std::move(saved);
    if (round % 2 == 0) continue;
    working = std::move(fresh);
    last.cache = std::move(cache);
  }
}

TEST(RoundTrip, RandomTreesAndEdits) {
  for (std::uint32_t seed = 0; seed < 12; ++seed) check_random_history(seed);
}

TEST(RoundTrip, RandomTreesAndEditsOfAnUnprivilegedUser) {
  const Unprivileged user;
  for (std::uint32_t seed = 20; seed < 32; ++seed) check_random_history(seed);
}

TEST(RoundTrip, AnUnprivilegedUserLinksIntoAClosedFolder) {
  const Unprivileged user;
  MemoryObjects objects;
  const TempFolder folder;
  folder.write("closed/inner/first", "text", 0);
  hard_link(folder.fd(), "closed/inner/first", "second");
  folder.set_mode("closed/inner", 0);
  folder.set_mode("closed", 0);
  const Tree linked = save(folder.fd(), objects).tree;
  const std::string listing = listing_of(folder.fd());

  const TempFolder copy;
  restore(copy.fd(), objects, linked);
  EXPECT_EQ(listing_of(copy.fd()), listing);

  must(remove_tree(copy.fd(), "second"));
  EXPECT_EQ(update(copy.fd(), objects, save(copy.fd(), objects).tree, linked), 0U);
  EXPECT_EQ(listing_of(copy.fd()), listing);
}

TEST(RoundTrip, HolesAreNeitherStoredNorFilled) {
  MemoryObjects objects;
  const TempFolder folder;
  write_at(folder.fd(), "sparse", 5 * gib, "middle");
  ASSERT_EQ(::truncate(folder.path("sparse").c_str(), 10 * gib), 0);
  const Saved saved = save(folder.fd(), objects);
  EXPECT_LT(saved.received.sent_bytes, mib);

  const TempFolder copy;
  restore(copy.fd(), objects, saved.tree);
  EXPECT_EQ(copy.status("sparse").st_size, folder.status("sparse").st_size);
  EXPECT_LT(copy.status("sparse").st_blocks, 2048);
  EXPECT_EQ(save(copy.fd(), objects).tree, saved.tree);
}

TEST(RoundTrip, TheDeepestTreeThatSavesRestores) {
  MemoryObjects objects;
  const TempFolder folder;
  auto dir = must(open_directory(folder.fd(), "."));
  const std::string name(20, 'd');  // The whole path is longer than the kernel takes.
  for (std::size_t depth = 1; depth <= max_depth + 1; ++depth) {
    if (depth == max_depth) {
      must(write_file(dir.get(), "file", "deep"));
      ASSERT_EQ(::linkat(dir.get(), "file", folder.fd(), "link", 0), 0);
    }
    must(make_directory(dir.get(), name));
    dir = must(open_directory(dir.get(), name));
  }
  const Saved saved = save(folder.fd(), objects);
  EXPECT_EQ(saved.tree.totals.entries, max_depth + 2);
  ASSERT_EQ(saved.received.skipped.size(), 1U);
  EXPECT_EQ(saved.received.skipped[0].reason, "it is more than 512 folders deep");

  const TempFolder copy;
  restore(copy.fd(), objects, saved.tree);
  EXPECT_EQ(save(copy.fd(), objects).tree, saved.tree);
}

TEST(RoundTrip, AnInsertionSendsOnlyTheChunksAroundIt) {
  MemoryObjects objects;
  const TempFolder folder;
  std::string data = Dice(2).bytes(8 * mib);
  folder.write("big", data);
  const Saved first = save(folder.fd(), objects);
  folder.write("big", data.insert(3 * mib, "inserted"));
  const Saved second = save(folder.fd(), objects, {.cache = &first.cache});
  EXPECT_LT(second.received.sent_bytes, mib);
  EXPECT_TRUE(files_in(objects, second.tree).at("big") == data);
}

TEST(RoundTrip, FilesThatChangeDuringAScanAreRightAfterTheNext) {
  MemoryObjects objects;
  const TempFolder folder;
  folder.write("a-shrinks", Dice(3).bytes(6 * mib));
  for (const char* name : {"b-goes", "c-becomes-a-folder"}) folder.write(name, "text");
  let_files_settle();

  std::string stream;
  const Scanned first = must(scan(folder.fd(), [&](std::string_view bytes) {
    if (stream.empty()) {
      folder.write("a-shrinks", "short");
      for (const char* name : {"b-goes", "c-becomes-a-folder"})
        must(remove_tree(folder.fd(), name));
      folder.write("c-becomes-a-folder/file", "new");
    }
    return sink_into(stream)(bytes);
  }));
  const Tree torn = must(receive(source_from(stream), objects, roomy)).tree;
  EXPECT_TRUE(succeeds(audit(objects, torn, {}, roomy)));
  EXPECT_EQ(files_in(objects, save(folder.fd(), objects, {.cache = &first.cache}).tree),
            (Files{{"a-shrinks", "short"}, {"c-becomes-a-folder/file", "new"}}));
}

}  // namespace
}  // namespace berth::tree
