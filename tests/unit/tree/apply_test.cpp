#include "support/real_folders.hpp"

namespace berth::tree {
namespace {

using namespace test;

class LiveApply : public testing::Test {
 protected:
  void start_with(const Files& files) {
    base = build_tree(objects, files);
    restore(folder.fd(), objects, base);
  }

  std::uint64_t update_to(const Files& files) {
    return update(folder.fd(), objects, base, build_tree(objects, files));
  }

  Files files() { return files_in(objects, save(folder.fd(), objects).tree); }

  MemoryObjects objects;
  TempFolder folder;
  Tree base;
};

TEST_F(LiveApply, KeepsWhatChangedMeanwhile) {
  start_with({{"edited", "1"}, {"gone/edited", "1"}, {"gone/plain", "1"}, {"plain", "1"}});
  for (const char* path : {"edited", "gone/edited", "gone/new", "new"}) folder.write(path, "M");
  EXPECT_EQ(update_to({{"edited", "2"}, {"new", "2"}, {"other", "2"}, {"plain", "2"}}), 4U);
  EXPECT_EQ(files(), (Files{{"edited", "M"},
                            {"gone/edited", "M"},
                            {"gone/new", "M"},
                            {"new", "M"},
                            {"other", "2"},
                            {"plain", "2"}}));
}

TEST_F(LiveApply, KeepsWhatBecameAnotherKindMeanwhile) {
  start_with({{"file", "1"}, {"folder/inner/a", "1"}, {"plain", "1"}});
  for (const char* name : {"file", "folder"}) must(remove_tree(folder.fd(), name));
  folder.write("file/a", "M");
  folder.write("folder", "M");
  EXPECT_GT(update_to({{"file", "2"}, {"folder/inner/a", "2"}, {"plain", "2"}}), 0U);
  EXPECT_EQ(files(), (Files{{"file/a", "M"}, {"folder", "M"}, {"plain", "2"}}));
}

TEST_F(LiveApply, AReaderKeepsTheWholeOldText) {
  start_with({{"a", "old"}});
  const auto reader = must(open_at(folder.fd(), "a", O_RDONLY));
  EXPECT_EQ(update_to({{"a", "new"}}), 0U);
  EXPECT_EQ(must(read_all(reader.get(), kib)), "old");
  EXPECT_EQ(folder.read("a"), "new");
}

TEST_F(LiveApply, AFileThatIsOpenForWritingIsKept) {
  start_with({{"log", "1"}});
  const auto writer = must(open_at(folder.fd(), "log", O_WRONLY | O_APPEND));
  EXPECT_EQ(update_to({{"log", "2"}}), 1U);
  must(write_all(writer.get(), " and more"));
  EXPECT_EQ(folder.read("log"), "1 and more");
}

TEST_F(LiveApply, ALinkIsNotMadeToAFileThatChanged) {
  start_with({{"deleted", "1"}, {"edited", "1"}, {"plain", "1"}});
  Folder wanted = must(read_folder(objects, base.digest));
  for (Entry entry : Folder(wanted)) {
    entry.same_as = std::exchange(entry.name, "to-" + entry.name);
    wanted.push_back(entry);
  }
  must(remove_tree(folder.fd(), "deleted"));
  folder.write("edited", "M");
  const auto kept = update(folder.fd(), objects, base, must(write_folder(objects, wanted)));

  EXPECT_EQ(folder.status("to-plain").st_ino, folder.status("plain").st_ino);
  for (const char* name : {"to-deleted", "to-edited"}) {
    EXPECT_TRUE(folder.has(name) ? folder.read(name) == "1" : kept > 0) << name;
  }
}

TEST_F(LiveApply, AStreamThatBreaksOffLeavesTheOldFileAndNoOther) {
  start_with({{"a", "old"}});
  const std::string stream = changes(objects, base, build_tree(objects, {{"a", "new text"}}));
  const std::string part = stream.substr(0, stream.find("new text") + 3);
  EXPECT_TRUE(fails(apply(folder.fd(), source_from(part), {.is_live = true}), Errc::protocol_error,
                    "cut short"));
  EXPECT_EQ(files(), (Files{{"a", "old"}}));
}

TEST(Apply, CanDropSetuid) {
  MemoryObjects objects;
  Entry program = file_entry(objects, "program", "text");
  program.mode = 06755;
  const std::string stream = changes(objects, {}, must(write_folder(objects, {program})));
  for (const bool with_setuid : {true, false}) {
    const TempFolder folder;
    must(apply(folder.fd(), source_from(stream), {.with_setuid = with_setuid}));
    EXPECT_EQ(folder.mode("program"), with_setuid ? 06755U : 0755U);
  }
}

TEST(Apply, ALinkThatDoesNotHoldIsRestoredAsACopy) {
  MemoryObjects objects;
  for (const char* first : {"a", "b", "c", "missing/a"}) {
    Folder entries{file_entry(objects, "a", "other"), file_entry(objects, "b", "text"),
                   file_entry(objects, "c", "text")};
    entries[1].same_as = first;
    const TempFolder folder;
    restore(folder.fd(), objects, must(write_folder(objects, entries)));
    EXPECT_EQ(folder.read("b"), "text") << first;
    EXPECT_EQ(folder.status("b").st_nlink, 1U) << first;
  }
}

TEST(Apply, ABadStreamTouchesNothingOutside) {
  using enum RecordType;
  MemoryObjects objects;
  const TempFolder outer;
  outer.write("outside/secret", "text", 0600);
  const auto file = [&](const std::string& name, const std::string& same_as = "") {
    Entry entry = file_entry(objects, name, "text");
    entry.same_as = same_as;
    return encode(entry);
  };
  const auto folder = [](const std::string& name) { return encode(folder_entry(name, {})); };
  const auto link = [](const std::string& name, const std::string& target) {
    return encode(Entry{.name = name, .kind = Kind::symlink, .mode = 0777, .target = target});
  };
  const std::pair to_folder(put, link("way", "../outside"));
  const std::pair to_file(put, link("way", "../outside/secret"));
  const std::pair<RecordType, std::string> text(chunk, "text");
  const std::pair<RecordType, std::string> up(leave, "");

  const auto run = [&](Records records, bool is_live) {
    must(remove_tree(outer.fd(), "inner"));
    must(make_directory(outer.fd(), "inner"));
    records.emplace_back(end, empty_folder().raw());
    const auto inner = must(open_directory(outer.fd(), "inner"));
    return apply(inner.get(), source_from(stream_of(records)), {.is_live = is_live});
  };
  const std::vector<Records> streams{
      {{put, file("../outside/new")}, text},
      {{put, file(outer.path("outside/new"))}, text},
      {{enter, folder("..")}, {put, file("new")}, text, up},
      {up, {put, file("new")}, text},
      {to_folder, {enter, folder("way")}, {put, file("new")}, text, up},
      {to_folder, {enter, folder("way")}, {remove, file("secret")}, up},
      {to_folder, {put, file("new", "way/secret")}},
      {{put, file("new", "../outside/secret")}},
      {{put, file("new", outer.path("outside/secret"))}},
      {to_file, {put, file("way")}, text},
      {to_file, {adjust, file("way")}},
      {to_file, {remove, file("way")}},
      {{remove, file("../outside/secret")}},
  };
  const auto outside = must(open_directory(outer.fd(), "outside"));
  const std::string before = listing_of(outside.get());
  for (const bool is_live : {false, true}) {
    EXPECT_TRUE(succeeds(run({{enter, folder("d")}, {put, file("new")}, text, up}, is_live)));
    EXPECT_EQ(outer.read("inner/d/new"), "text");
    for (int number = 0; const Records& records : streams) {
      SCOPED_TRACE(format("stream {}, live: {}", number++, is_live));
      const auto applied = run(records, is_live);
      EXPECT_TRUE(!applied || applied->kept > 0);
      EXPECT_EQ(listing_of(outside.get()), before);
      EXPECT_EQ(outer.status("outside/secret").st_nlink, 1U);
      EXPECT_EQ(outer.names(), (std::vector<std::string>{"inner", "outside"}));
    }
  }
}

}  // namespace
}  // namespace berth::tree
