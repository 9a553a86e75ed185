#include "support/golden.hpp"
#include "workspace/world.hpp"

namespace berth::workspace {
namespace {

using namespace test;

TEST(Pack, TheGoldenPackStaysReadable) {
  World world;
  const std::string golden = golden_bytes("pack.hex");
  world.disk.blobs[world.pool()->id() + "/000000000001-0badcafe.pack"] = golden;
  const auto root =
      Digest::from_hex("e1ec6e8d7a1b34af4ad38f0cd007eaf1ccea0185a2df8f6e68094fe5e4ff84c4");
  world.publish({root.value(), {.entries = 7, .bytes = 15}});
  EXPECT_EQ(world.damage(), "");
  EXPECT_TRUE(world.files() == (Files{{"a", "hello\n"},
                                      {"b", "hello\n"},
                                      {"d/empty", ""},
                                      {"\xff", std::string(mib, '\0') + "end"}}));
}

TEST(Pack, ObjectsComeBackBeforeAndAfterTheyAreStored) {
  World world;
  Dice dice(1);
  std::vector<std::string> contents{""};
  for (int count = 0; count < 60; ++count) contents.push_back(dice.bytes(dice.below(400 * kib)));
  const auto check_all = [&](Session& objects) {
    for (const auto& bytes : contents) EXPECT_TRUE(objects.get(tree::digest_of(bytes)) == bytes);
  };
  {
    Session objects(world.pool());
    for (const auto& bytes : contents) {
      must(objects.put(dice.below(2) == 0 ? tree::Role::chunk : tree::Role::structure, bytes));
    }
    check_all(objects);
    must(objects.flush());
  }
  EXPECT_EQ(world.disk.blobs.size(), 2U);
  world.restart();
  Session objects(world.pool());
  check_all(objects);
}

TEST(Pack, OneThatCouldNotBeStoredFailsEveryLaterFlush) {
  for (const bool is_full : {false, true}) {
    World world;
    Session objects(world.pool());
    const Digest first = must(objects.put(tree::Role::chunk, "first"));
    if (is_full) world.disk.before_each = [] { return fail(Errc::no_space, "it is full"); };
    Dice dice(1);
    for (int count = 0; count < 36; ++count) {
      must(objects.put(tree::Role::chunk, dice.bytes(256 * kib)));
    }
    EXPECT_EQ(objects.get(first).has_value(), !is_full);
    world.disk.before_each = nullptr;
    EXPECT_EQ(objects.flush().has_value(), !is_full);
    EXPECT_EQ(objects.flush().has_value(), !is_full);
  }
}

TEST(Pack, EveryFlippedByteAndEveryCutIsNamed) {
  World world;
  world.add_version({{"a", "text"}, {"d/b", "more text"}});
  const auto [key, sound] = *world.disk.blobs.begin();
  const auto check_named = [&](const std::string& bytes) {
    world.disk.blobs[key] = bytes;
    world.restart();
    const View view = must(world.repository->open({world.key}));
    std::string stream;
    EXPECT_TRUE(fails(tree::send(*view.objects, {}, view.version.tree, sink_into(stream)),
                      Errc::damaged, key));
    const Verified verified = world.verify();
    ASSERT_EQ(verified.damaged_packs.size(), 1U);
    EXPECT_TRUE(verified.damaged_packs[0].contains(key));
    EXPECT_EQ(verified.damaged_versions.size(), 1U);
  };
  for (std::size_t index = 0; index < sound.size() && !HasFailure(); ++index) {
    SCOPED_TRACE(format("byte {}", index));
    std::string flipped = sound;
    flipped[index] = static_cast<char>(flipped[index] ^ (1 << (index % 8)));
    check_named(flipped);
    check_named(sound.substr(0, index));
  }
  world.disk.blobs[key] = sound;
  world.restart();
  EXPECT_EQ(world.damage(), "");
}

TEST(Pack, OnlyTheVersionsThatNeedALostPackAreNamed) {
  World world;
  world.add_version({{"a", "1"}});
  world.add_version({{"a", "1"}, {"b", "2"}});
  world.add_version({{"b", "2"}});
  world.disk.blobs.erase(world.disk.blobs.begin());
  const Verified verified = world.verify();
  EXPECT_TRUE(verified.damaged_packs.at(0).contains("it is gone"));
  ASSERT_EQ(verified.damaged_versions.size(), 2U);
  EXPECT_EQ(verified.damaged_versions[0].first, 2);
  EXPECT_TRUE(verified.damaged_versions[0].second.starts_with("'a': "));
  EXPECT_EQ(world.files(), (Files{{"b", "2"}}));
}

class Mending : public testing::Test {
 protected:
  Mending() {
    sandbox.write("a", "precious");
    must(sandbox.sync());
  }

  std::string& pack() { return world.disk.blobs.begin()->second; }
  void spoil_content() { pack().at(pack().find("precious")) ^= 1; }

  void expect_mended() {
    EXPECT_EQ(world.files(), (Files{{"a", "precious"}}));
    world.restart();
    EXPECT_EQ(world.files(), (Files{{"a", "precious"}}));
    must(world.tidy());
    EXPECT_EQ(world.damage(), "");
  }

  World world;
  Sandbox sandbox{world, "box"};
};

TEST_F(Mending, AFullCommitMendsWhatVerifyFound) {
  spoil_content();
  EXPECT_EQ(world.verify().damaged_versions.size(), 1U);
  EXPECT_FALSE(must(sandbox.sync(true)).made_version);
  expect_mended();
}

TEST_F(Mending, AFullCommitMendsDamageThatNobodyHasSeen) {
  spoil_content();
  must(sandbox.sync(true));
  expect_mended();
}

TEST_F(Mending, APackWithoutItsTableStaysUntilNothingNeedsIt) {
  pack().back() ^= 1;
  world.restart();
  EXPECT_TRUE(fails(world.tidy(), Errc::damaged, "nothing was freed"));
  EXPECT_EQ(world.disk.blobs.size(), 1U);
  must(sandbox.sync(true));
  expect_mended();
}

TEST_F(Mending, ANewVersionDoesNotRelyOnKnownDamage) {
  spoil_content();
  world.verify();
  sandbox.write("copy", "precious");
  must(sandbox.sync());
  EXPECT_EQ(world.files(), (Files{{"a", "precious"}, {"copy", "precious"}}));
}

TEST(FolderBlobs, KeepsBlobsAndClearsWhatWasHalfWritten) {
  const TempFolder home;
  home.write("store/incoming/half", "bytes");
  const auto blobs = must(open_folder_blobs(home.path("store")));
  EXPECT_TRUE(home.names("store/incoming").empty());
  must(blobs->put("pool/b", "12345"));
  must(blobs->put("pool/a", ""));
  EXPECT_EQ(must(blobs->read("pool/b", 3, 10)), "45");
  EXPECT_TRUE(fails(blobs->read("pool/c", 0, 1), Errc::file_not_found));
  const auto listed = must(blobs->list("pool"));
  ASSERT_EQ(listed.size(), 2U);
  EXPECT_EQ(format("{} {}", listed[1].name, listed[1].size), "b 5");
  for (const char* key : {"pool/a", "pool/b", "pool/b"}) must(blobs->remove(key));
  EXPECT_TRUE(must(blobs->list("pool")).empty());
  EXPECT_FALSE(home.has("store/pool"));
}

}  // namespace
}  // namespace berth::workspace
