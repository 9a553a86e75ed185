#include "tree/bytes.hpp"
#include "workspace/world.hpp"

namespace berth::workspace {
namespace {

using namespace test;
using tree::Entry;
using tree::RecordType;
using tree::Tree;

constexpr tree::Totals quota{.entries = 5000, .bytes = 4 * mib};

class BadGuest : public testing::Test {
 protected:
  BadGuest() {
    sandbox.write("kept", "text");
    must(sandbox.sync());
  }

  Digest send(RecordType type, const std::string& bytes) {
    records.emplace_back(type, bytes);
    return tree::digest_of(bytes);
  }

  Entry file(std::string name) {
    return {
        .name = std::move(name), .mode = 0644, .content{send(RecordType::chunk, "bytes"), 5, 5}};
  }

  Tree folder(const tree::Folder& entries) {
    return {send(RecordType::structure, encode(entries)), totals_of(entries)};
  }

  Tree nested(std::size_t depth) {
    Tree root;
    while (depth-- > 0) root = folder({folder_entry("d", root)});
    return root;
  }

  Result<Synced> offer(const Tree& root) {
    std::string summary;
    tree::append(summary, root);
    tree::append(summary, std::uint64_t{0});
    send(RecordType::end, summary);
    return offer_stream(stream_of(std::exchange(records, {})));
  }

  Result<Synced> offer_stream(const std::string& stream) {
    sandbox.guest.lie = [stream] { return source_from(stream); };
    return sandbox.sync();
  }

  void expect_refused(const Result<Synced>& synced, std::string_view words,
                      Errc code = Errc::protocol_error) {
    EXPECT_TRUE(fails(synced, code, words)) << "expected: " << words;
    EXPECT_EQ(world.versions(), std::vector<std::int64_t>{1});
    EXPECT_EQ(world.files(), (Files{{"kept", "text"}}));
  }

  World world{quota};
  Sandbox sandbox{world, "box"};
  Records records;
};

TEST_F(BadGuest, AGoodTreeMadeTheSameWayIsTaken) {
  EXPECT_TRUE(succeeds(offer(folder({file("a"), folder_entry("d", folder({file("b")}))}))));
  EXPECT_EQ(world.files(), (Files{{"a", "bytes"}, {"d/b", "bytes"}}));
  EXPECT_TRUE(succeeds(offer(nested(tree::max_depth))));
  EXPECT_EQ(world.head(), 3);
}

TEST_F(BadGuest, Names) {
  for (const std::string& name :
       std::vector<std::string>{"..", ".", "", "a/b", "/etc", std::string("a\0b", 3)}) {
    expect_refused(offer(folder({file(name)})), "cannot be a file's name");
    expect_refused(offer(folder({folder_entry("d", folder({folder_entry(name, {})}))})),
                   "cannot be a file's name");
  }
  expect_refused(offer(folder({file("a"), file("a")})), "repeated or out of order");
  expect_refused(offer(folder({file("b"), file("a")})), "repeated or out of order");
  for (const char* first : {"../a", "/etc/passwd", "d//a"}) {
    Entry link = file("link");
    link.same_as = first;
    expect_refused(offer(folder({link})), "'link' is malformed");
  }
}

TEST_F(BadGuest, WrongDigests) {
  Entry entry = file("a");
  entry.content.digest = tree::digest_of("other");
  expect_refused(offer(folder({entry})), "bad tree: 'a': the object");
  entry.content.digest = {};
  expect_refused(offer(folder({entry})), "no digest");
  expect_refused(offer({tree::digest_of("never sent"), {1, 0}}), "the top folder: the object");
  expect_refused(offer({file("a").content.digest, {1, 0}}), "bad tree");
}

TEST_F(BadGuest, AnotherWorkspacesObjectIsNotThere) {
  const Key other{"owner", "other"};
  must(create(*world.repository, other, std::nullopt));
  Session objects(world.repository->pools.open(must(world.repository->find(other)).pool));
  const Entry secret = file_entry(objects, "a", "secret");
  must(objects.flush());
  expect_refused(offer(folder({secret})), "'a': the object");
  send(RecordType::chunk, "secret");
  EXPECT_TRUE(succeeds(offer(folder({secret}))));
}

TEST_F(BadGuest, WrongSizes) {
  Entry entry = file("a");
  entry.content.size = entry.content.data_size = 4;
  expect_refused(offer(folder({entry})), "not of the size");

  const auto split_file = [&](std::uint64_t chunk_size, std::uint64_t hole, std::uint64_t size) {
    Entry made = file("a");
    const std::vector<tree::Extent> extents{{made.content.digest, chunk_size}, {.size = hole}};
    made.content = {send(RecordType::structure, encode(extents)), size, chunk_size, true};
    return folder({made});
  };
  expect_refused(offer(split_file(4, 10, 14)), "not of the size");
  expect_refused(offer(split_file(5, 10, 16)), "do not add up");
  expect_refused(offer(split_file(5, UINT64_MAX, 4)), "malformed");
  expect_refused(offer(split_file(5, UINT64_MAX, 5)), "impossible size");
  EXPECT_TRUE(succeeds(offer(split_file(5, 10, 15))));
}

TEST_F(BadGuest, EndlessDepth) {
  expect_refused(offer(nested(tree::max_depth + 1)), "folders deep");
  expect_refused(offer(nested(4000)), "folders deep");
}

TEST_F(BadGuest, AFolderThatMultipliesItself) {
  const auto doubled = [&](int times) {
    Tree root;
    while (times-- > 0) root = folder({folder_entry("a", root), folder_entry("b", root)});
    return root;
  };
  expect_refused(offer(doubled(60)), "more files", Errc::quota_exceeded);
  expect_refused(offer({doubled(60).digest, {100, 0}}), "totals do not add up");
  // Its true totals wrap around to a small number.
  const Tree half = doubled(62);
  expect_refused(offer(folder({folder_entry("a", half), folder_entry("b", half), file("c"),
                               file("d"), file("e")})),
                 "totals do not add up");
  EXPECT_TRUE(succeeds(offer(doubled(8))));
}

TEST_F(BadGuest, FalseTotals) {
  for (const tree::Totals& totals : {tree::Totals{0, 0}, {1, 4}, {1, 6}, {2, 5}}) {
    expect_refused(offer({folder({file("a")}).digest, totals}), "totals do not add up");
    expect_refused(offer(folder({folder_entry("d", {folder({file("a")}).digest, totals})})),
                   "'d': its totals do not add up");
  }
  const Tree head = must(world.repository->open({world.key})).version.tree;
  expect_refused(offer({head.digest, {}}), "totals do not add up");
}

TEST_F(BadGuest, AListThatManyFilesShareIsReadOnce) {
  MemoryObjects objects;
  const std::string list = encode(std::vector<tree::Extent>{{.size = gib}});
  Entry entry{.content{must(objects.put(tree::Role::structure, list)), gib, 0, true}};
  tree::Folder entries;
  for (int number = 100; number < 200; ++number) {
    entry.name = std::to_string(number);
    entries.push_back(entry);
  }
  must(tree::audit(objects, must(tree::write_folder(objects, entries)), {}, quota));
  EXPECT_EQ(objects.reads, 2U);
}

TEST_F(BadGuest, EndlessStreams) {
  const std::string opening = stream_of({});
  for (const auto& record : Records{{RecordType::alive, ""},
                                    {RecordType::chunk, ""},
                                    {RecordType::chunk, std::string(mib, 'x')},
                                    {RecordType::structure, std::string(mib, 'x')},
                                    {RecordType::skipped, std::string(8, '\0')}}) {
    const std::string piece = stream_of({record}).substr(opening.size());
    sandbox.guest.lie = [&] {
      return [&, count = 0UZ]() mutable -> Result<std::string> {
        if (count > 100'000 || count * piece.size() > 64 * mib) return "";  // Too late.
        return count++ == 0 ? opening : piece;
      };
    };
    expect_refused(sandbox.sync(), "quota", Errc::quota_exceeded);
  }
}

TEST_F(BadGuest, BrokenStreams) {
  expect_refused(offer_stream(""), "cut short");
  expect_refused(offer_stream(stream_of({{RecordType::chunk, "bytes"}})), "cut short");
  expect_refused(offer_stream(stream_of({}) + "\x04\xff\xff\xff\xff"), "malformed");
  expect_refused(offer_stream(stream_of({{RecordType::put, encode(file("a"))}})), "malformed");
  expect_refused(offer_stream(stream_of({{RecordType::end, std::string(56, '\0')}}) + "more"),
                 "malformed");
}

}  // namespace
}  // namespace berth::workspace
