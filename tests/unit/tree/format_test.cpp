#include "base/encoding.hpp"
#include "support/golden.hpp"
#include "support/real_folders.hpp"
#include "tree/chunker.hpp"

namespace berth::tree {
namespace {

using namespace test;

constexpr Time sample_time{1'700'000'000, 123'456'789};

// The tree that the golden files hold.
class Format : public testing::Test {
 protected:
  Format() {
    const Content hello = must(write_content(objects, source_from("hello\n")));
    const Entry empty{"empty", Kind::file, 0600, sample_time, {digest_of("")}};
    extents = {{.size = mib}, {must(objects.put(Role::chunk, "end")), 3}};
    sparse = {must(objects.put(Role::structure, encode(extents))), mib + 3, 3, true};
    top = {{"a", Kind::file, 0644, sample_time, hello},
           {"b", Kind::file, 0644, sample_time, hello, {}, "", "a"},
           {"d", Kind::folder, 0750, sample_time, {}, must(write_folder(objects, {empty}))},
           {"l", Kind::symlink, 0777, sample_time, {}, {}, "/nowhere"},
           {"p", Kind::fifo, 0640, sample_time},
           {"\xff", Kind::file, 0755, sample_time, sparse}};
    root = must(write_folder(objects, top));
  }

  MemoryObjects objects;
  std::vector<Extent> extents;
  Content sparse;
  Folder top;
  Tree root;
};

// Every beginning of the bytes, and three changes to each byte.
std::vector<std::string> mutations_of(const std::string& bytes) {
  std::vector<std::string> mutations;
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    mutations.push_back(bytes.substr(0, index));
    for (const int bits : {0x01, 0x80, 0xFF}) {
      mutations.push_back(bytes);
      mutations.back()[index] = static_cast<char>(bytes[index] ^ bits);
    }
  }
  return mutations;
}

TEST_F(Format, Folder) {
  EXPECT_EQ(to_hex(encode(top)), to_hex(golden_bytes("folder.hex")));
  EXPECT_EQ(must(decode_folder(golden_bytes("folder.hex"))), top);
  EXPECT_EQ(empty_folder(), digest_of("\x01"));
}

TEST_F(Format, Extents) {
  const std::string golden = golden_bytes("extents.hex");
  EXPECT_EQ(to_hex(encode(extents)), to_hex(golden));
  EXPECT_EQ(encode(must(decode_extents(golden, sparse))), golden);
}

TEST_F(Format, ScanStream) {
  const TempFolder folder;
  restore(folder.fd(), objects, root);
  ASSERT_EQ(::mknodat(folder.fd(), "s", S_IFSOCK | 0600, 0), 0);
  std::string stream;
  must(scan(folder.fd(), sink_into(stream)));
  EXPECT_EQ(to_hex(stream), to_hex(golden_bytes("scan.hex")));

  MemoryObjects fresh;
  const Received received = must(receive(source_from(golden_bytes("scan.hex"), 1), fresh, roomy));
  EXPECT_EQ(received.tree, root);
  EXPECT_TRUE(succeeds(audit(fresh, root, {}, roomy)));
  ASSERT_EQ(received.skipped.size(), 1U);
  EXPECT_EQ(received.skipped[0].path + ": " + received.skipped[0].reason, "s: it is a socket");
}

TEST_F(Format, ApplyStream) {
  EXPECT_EQ(to_hex(changes(objects, {}, root)), to_hex(golden_bytes("apply.hex")));
  const TempFolder folder;
  must(apply(folder.fd(), source_from(golden_bytes("apply.hex"), 1), {}));
  EXPECT_EQ(save(folder.fd(), objects).tree, root);

  top[3].target = "a";
  top[4].mode = 0600;
  top.erase(top.begin() + 2);
  const Tree next = must(write_folder(objects, top));
  EXPECT_EQ(to_hex(changes(objects, root, next)), to_hex(golden_bytes("update.hex")));
  must(apply(folder.fd(), source_from(golden_bytes("update.hex")), {.is_live = true}));
  EXPECT_EQ(save(folder.fd(), objects).tree, next);
}

TEST_F(Format, StatCache) {
  struct stat status{};
  status.st_ino = 7;
  status.st_ctim = {2, 3};
  status.st_mtim = {4, 5};
  status.st_size = mib + 3;
  StatCache cache;
  cache.root = root.digest;
  cache.add_folder(root.digest);
  cache.add_file("\xff", status, true, sparse, encode(extents));
  const std::string golden = golden_bytes("stat_cache.hex");
  EXPECT_EQ(to_hex(cache.encode()), to_hex(golden));
  EXPECT_EQ(StatCache::decode(golden).value().find("\xff", status), sparse);
}

TEST_F(Format, ChunksAreCutWhereTheyAlwaysWere) {
  const std::string data = Dice(1).bytes(6 * mib) + std::string(3 * mib / 2, '\0');
  std::string cuts;
  for (std::size_t offset = 0; offset < data.size();) {
    offset += first_chunk_size(std::string_view(data).substr(offset));
    cuts += format("{}\n", offset);
  }
  EXPECT_EQ(cuts, golden_text("cuts.txt"));

  // However the bytes arrive.
  const TempFolder folder;
  folder.write("data", data);
  const Tree scanned = save(folder.fd(), objects).tree;
  const Content content = must(write_content(objects, source_from(data, 70'001)));
  EXPECT_EQ(must(read_folder(objects, scanned.digest)).at(0).content, content);
  cuts.clear();
  for (std::size_t offset = 0; const Extent& extent : must(extents_of(objects, content))) {
    cuts += format("{}\n", offset += extent.size);
  }
  EXPECT_EQ(cuts, golden_text("cuts.txt"));
}

TEST_F(Format, AnotherVersionIsRefused) {
  EXPECT_TRUE(fails(decode_folder("\x02"), Errc::protocol_error, "format 2"));
  EXPECT_TRUE(fails(decode_extents("\x02", {}), Errc::protocol_error, "format 2"));
  std::string stream = golden_bytes("scan.hex");
  stream[15] = 2;
  EXPECT_TRUE(fails(receive(source_from(stream), objects, roomy), Errc::protocol_error, "format"));
}

TEST_F(Format, AMutatedObjectIsRefusedOrIsTheOnlyEncodingOfItsValue) {
  std::size_t accepted = 0;
  const auto folders = mutations_of(golden_bytes("folder.hex"));
  for (const std::string& bytes : folders) {
    const auto folder = decode_folder(bytes);
    if (!folder) continue;
    ++accepted;
    ASSERT_EQ(to_hex(encode(*folder)), to_hex(bytes));
    for (const Entry& entry : *folder) ASSERT_TRUE(is_name(entry.name) && entry.mode <= 07777);
  }
  EXPECT_GT(accepted, 0U);
  EXPECT_LT(accepted, folders.size());

  for (const std::string& bytes : mutations_of(golden_bytes("extents.hex"))) {
    const auto list = decode_extents(bytes, sparse);
    if (!list) continue;
    ASSERT_EQ(to_hex(encode(*list)), to_hex(bytes));
    ASSERT_EQ(list->at(0).size + list->at(1).size, sparse.size);
  }
}

TEST_F(Format, AMutatedScanIsRefusedOrGivesTheSameTree) {
  for (const std::string& bytes : mutations_of(golden_bytes("scan.hex"))) {
    MemoryObjects fresh;
    const auto received = receive(source_from(bytes), fresh, roomy);
    if (!received || !audit(fresh, received->tree, {}, roomy)) continue;
    ASSERT_EQ(received->tree, root) << to_hex(bytes);
    ASSERT_EQ(changes(fresh, {}, root), changes(objects, {}, root));
  }
}

TEST_F(Format, AMutatedStatCacheIsRefused) {
  for (const std::string& bytes : mutations_of(golden_bytes("stat_cache.hex"))) {
    ASSERT_FALSE(StatCache::decode(bytes)) << to_hex(bytes);
  }
}

TEST_F(Format, AMutatedApplyStreamStaysInItsFolder) {
  const TempFolder outer;
  const std::string golden = golden_bytes("apply.hex");
  const auto streams = mutations_of(golden);
  for (std::size_t index = 0; index < streams.size(); index += 5) {
    must(make_directory(outer.fd(), "inner"));
    const auto inner = must(open_directory(outer.fd(), "inner"));
    const auto applied = apply(inner.get(), source_from(streams[index]), {});
    ASSERT_FALSE(applied && streams[index].size() < golden.size()) << "it was cut short";
    must(remove_tree(outer.fd(), "inner"));
    ASSERT_TRUE(outer.names().empty());
  }
}

}  // namespace
}  // namespace berth::tree
