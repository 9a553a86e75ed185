#include <array>
#include <map>
#include <thread>

#include <rapidcheck.h>

#include "archive/entry.hpp"
#include "archive/streams.hpp"
#include "base/unix_socket.hpp"
#include "support/unprivileged.hpp"

namespace berth::test {
namespace {

class Pack : public testing::Test {
 protected:
  void round_trip(const archive::PackOptions& options = {}) {
    must(unpack_bytes(must(packed(source, options)), copy));
  }

  // Gives a file a new size once the first block of content has been packed.
  archive::PackOptions resizing(const std::string& name, off_t size) {
    return {.progress = [=, this](std::uint64_t) {
      ASSERT_EQ(::truncate(source.path(name).c_str(), size), 0);
    }};
  }

  TempFolder source;
  TempFolder copy;
};

TEST_F(Pack, KeepsKindsModesAndTimes) {
  source.write("bin/tool", "#!/bin/sh\n", 0755);
  source.write("secret", "", 0600);
  source.symlink("dangling", "/no/such/file");
  source.symlink("to-folder", "bin");
  must(make_directory(source.fd(), "empty"));
  source.set_mode("empty", 0710);
  ASSERT_EQ(::mkfifoat(source.fd(), "fifo", 0600), 0);
  ASSERT_EQ(::linkat(source.fd(), "bin/tool", source.fd(), "twin", 0), 0);
  const std::array<timespec, 2> times{{{}, {.tv_sec = 1234567890}}};
  for (const char* name : {"bin", "bin/tool", "dangling"}) {
    ASSERT_EQ(::utimensat(source.fd(), name, times.data(), AT_SYMLINK_NOFOLLOW), 0);
  }

  round_trip();

  for (const char* name : {"bin", "bin/tool", "secret", "dangling", "to-folder", "empty", "fifo"}) {
    EXPECT_EQ(copy.status(name).st_mode, source.status(name).st_mode) << name;
    EXPECT_EQ(copy.status(name).st_mtime, source.status(name).st_mtime) << name;
  }
  EXPECT_EQ(copy.read("twin"), "#!/bin/sh\n");
  EXPECT_EQ(copy.status("twin").st_ino, copy.status("bin/tool").st_ino);
  EXPECT_EQ(must(read_link(copy.fd(), "dangling")), "/no/such/file");
}

TEST_F(Pack, StartsWithTheFolderAndSpendsOneHeaderOnAPlainName) {
  source.write("a", "");
  const auto tar = must(packed(source));
  EXPECT_STREQ(tar.c_str(), "./");
  EXPECT_EQ(tar.size(), 4 * tar_block);
}

TEST_F(Pack, TreatsNamesAsBytes) {
  const Names names{"a b",     "-rf", "new\nline", "中文",
                    "e\u0301", "'\"", "\xff\xfe",  std::string(250, 'n')};
  for (const auto& name : names) {
    source.write(format("{0}/{0}", name), name);
    source.symlink("s" + name, format("{0}/{0}", name));
    ASSERT_EQ(::link(source.path(format("{0}/{0}", name)).c_str(), source.path("~" + name).c_str()),
              0);
  }

  round_trip();

  EXPECT_EQ(copy.names(), source.names());
  for (const auto& name : names) {
    EXPECT_EQ(copy.read("s" + name), name);
    EXPECT_EQ(copy.status("~" + name).st_ino, copy.status(format("{0}/{0}", name)).st_ino);
  }
}

TEST_F(Pack, AnyFilesSurviveARoundTrip) {
  EXPECT_TRUE(rc::check([](const std::map<std::string, std::string>& files) {
    const TempFolder from;
    const TempFolder to;
    for (const auto& [bytes, content] : files) {
      std::string name = "f" + bytes;
      std::erase_if(name, [](char byte) { return byte == '/' || byte == '\0'; });
      from.write(name, content);
    }
    must(unpack_bytes(must(packed(from)), to));
    RC_ASSERT(to.names() == from.names());
    for (const auto& name : from.names()) RC_ASSERT(to.read(name) == from.read(name));
  }));
}

TEST_F(Pack, StreamsThroughAPipeAndReportsProgress) {
  const std::string content = std::string(3 * archive::block_size, 'x') + "end";
  source.write("large", content);
  auto pipe = must(make_pipe());
  std::uint64_t sent = 0;
  std::jthread sender([&, output = std::move(pipe.write)] {
    EXPECT_TRUE(succeeds(
        archive::pack(source.fd(), output.get(), {.progress = [&](auto size) { sent += size; }})));
  });

  EXPECT_TRUE(succeeds(archive::unpack(pipe.read.get(), copy.fd())));
  sender.join();

  EXPECT_TRUE(copy.read("large") == content);
  EXPECT_EQ(sent, content.size());
}

TEST_F(Pack, LeavesOutSocketsAndItsOwnOutput) {
  source.write("file", "");
  const auto socket = must(listen_unix(source.path("socket")));
  const auto output = must(open_at(source.fd(), "out.tar", O_WRONLY | O_CREAT, 0600));
  must(archive::pack(source.fd(), output.get()));
  must(unpack_bytes(source.read("out.tar"), copy));
  EXPECT_EQ(copy.names(), Names{"file"});
}

TEST_F(Pack, RecordsTheChosenUserAsRoot) {
  const Unprivileged user;
  const TempFolder owned;
  const auto recorded_uid = [&](const archive::PackOptions& options) {
    return std::stoul(must(packed(owned, options)).substr(108, 8), nullptr, 8);
  };
  EXPECT_EQ(recorded_uid({}), ::geteuid());
  EXPECT_EQ(recorded_uid({.uid_as_root = ::geteuid()}), 0);
}

TEST_F(Pack, CutsAFileThatGrowsAtItsFirstSize) {
  source.write("log", std::string(2 * archive::block_size, 'x'));
  round_trip(resizing("log", 5 * archive::block_size));
  EXPECT_EQ(copy.read("log").size(), 2 * archive::block_size);
}

TEST_F(Pack, FailsOnAFileThatShrinksAndLeavesTheStreamUnfinished) {
  source.write("log", std::string(3 * archive::block_size, 'x'));
  const auto output = memory_file();
  EXPECT_TRUE(
      fails(archive::pack(source.fd(), output.get(), resizing("log", 1)), Errc::conflict, "log"));
  EXPECT_TRUE(fails(unpack_bytes(content_of(output), copy), Errc::invalid_request, "cut short"));
}

TEST_F(Pack, LeavesOutAFileThatVanishes) {
  source.write("a", "x");
  source.write("b", "x");
  round_trip({.progress = [&](std::uint64_t) { must(remove_tree(source.fd(), "b")); }});
  EXPECT_EQ(copy.names(), Names{"a"});
}

TEST_F(Pack, NamesAFileThatItMayNotRead) {
  const Unprivileged user;
  const TempFolder owned;
  owned.write("in/locked", "x", 0400);
  EXPECT_TRUE(succeeds(packed(owned)));
  owned.set_mode("in/locked", 0);
  EXPECT_TRUE(fails(packed(owned), Errc::permission_denied, "in/locked"));
}

TEST_F(Pack, ReportsAnOutputThatCannotBeWritten) {
  const auto full = must(open_at(AT_FDCWD, "/dev/full", O_WRONLY));
  EXPECT_TRUE(fails(archive::pack(source.fd(), full.get()), Errc::no_space));
}

TEST_F(Pack, LimitsDepth) {
  source.write(nested(archive::max_depth), "deep");
  round_trip();
  EXPECT_EQ(copy.read(nested(archive::max_depth)), "deep");

  source.write("e/" + nested(archive::max_depth), "");
  EXPECT_TRUE(fails(packed(source), Errc::too_large, "256 levels"));
}

}  // namespace
}  // namespace berth::test
