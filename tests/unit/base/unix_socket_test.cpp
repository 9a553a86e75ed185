#include "base/unix_socket.hpp"

#include <sys/socket.h>

#include "support/temp_folder.hpp"

namespace berth::test {
namespace {

TEST(UnixSocket, WorksAtPathsOfAnyLength) {
  const TempFolder folder;
  for (const auto& parent : {std::string("short"), std::string(250, 'p')}) {
    must(make_directory(folder.fd(), parent));
    const auto listener = must(listen_unix(folder.path(parent + "/socket")));
    auto client = must(connect_unix(folder.path(parent + "/socket")));
    const auto server = must(own(::accept(listener.get(), nullptr, nullptr), "accept"));
    must(write_all(client.get(), "hello"));
    client.reset();
    EXPECT_EQ(must(read_all(server.get(), kib)), "hello");
    EXPECT_TRUE(S_ISSOCK(folder.status(parent + "/socket").st_mode));
  }
}

TEST(UnixSocket, RefusesANameThatCannotBeShortened) {
  const TempFolder folder;
  EXPECT_TRUE(fails(listen_unix(folder.path(std::string(120, 'n'))), Errc::invalid_request));
  EXPECT_TRUE(succeeds(listen_unix(folder.path(std::string(80, 'n')))));
}

TEST(UnixSocket, ListeningReplacesAnAbandonedSocket) {
  const TempFolder folder;
  const auto path = folder.path("socket");
  EXPECT_TRUE(fails(connect_unix(path), Errc::file_not_found));
  must(listen_unix(path)).reset();
  EXPECT_TRUE(fails(connect_unix(path), Errc::disconnected));
  const auto listener = must(listen_unix(path));
  EXPECT_TRUE(succeeds(connect_unix(path)));
}

TEST(Packets, StayWholeAndCarryDescriptors) {
  auto [left, right] = must(make_packet_pair());
  auto pipe = must(make_pipe());
  must(send_packet(left.get(), "first", std::vector{pipe.write.get()}));
  must(send_packet(left.get(), "second"));
  left.reset();
  pipe.write.reset();

  auto first = must(receive_packet(right.get()));
  EXPECT_EQ(first.bytes, "first");
  ASSERT_EQ(first.fds.size(), 1);
  EXPECT_EQ(::fcntl(first.fds[0].get(), F_GETFD), FD_CLOEXEC);
  must(write_all(first.fds[0].get(), "through"));
  first.fds.clear();
  EXPECT_EQ(must(read_all(pipe.read.get(), kib)), "through");
  EXPECT_EQ(must(receive_packet(right.get())).bytes, "second");
  EXPECT_TRUE(fails(receive_packet(right.get()), Errc::disconnected));
}

TEST(Packets, CarryNoMoreDescriptorsThanTheKernelAllows) {
  const auto [left, right] = must(make_packet_pair());
  const auto pipe = must(make_pipe());
  std::vector fds(max_packet_fds, pipe.read.get());
  must(send_packet(left.get(), "x", fds));
  EXPECT_EQ(must(receive_packet(right.get())).fds.size(), max_packet_fds);
  fds.push_back(pipe.read.get());
  EXPECT_TRUE(fails(send_packet(left.get(), "x", fds), Errc::too_large));
}

}  // namespace
}  // namespace berth::test
