#include "async/parcel.hpp"

#include <csignal>

#include "support/loop.hpp"

namespace berth::async {
namespace {

using namespace test;

std::string numbers(std::size_t size) {
  std::string text;
  for (int number = 0; text.size() < size; ++number) text += std::to_string(number);
  return text.substr(0, size);
}

UniqueFd socket_holding(std::string_view bytes) {
  auto [near, far] = stream_pair();
  must(write_all(far.get(), bytes));
  return std::move(near);
}

Parcel parcel_of(std::string_view bytes) {
  return Parcel::take_from(socket_holding(bytes).get(), mib).value();
}

TEST(Parcel, TakesNoMoreThanIsAskedAndLeavesTheRest) {
  const std::string bytes = numbers(100'000);
  const UniqueFd socket = socket_holding(bytes);
  EXPECT_EQ(must(Parcel::take_from(socket.get(), 70'000).value().unpack()),
            bytes.substr(0, 70'000));
  EXPECT_FALSE(Parcel::take_from(socket.get(), mib));
  EXPECT_EQ(must(read_all(socket.get(), mib)), bytes.substr(70'000));
}

TEST(Parcel, WaitsForASocketWithLittleRoom) {
  const std::string bytes = numbers(150'000);
  auto [near, far] = stream_pair();
  const int room = 4096;
  ASSERT_EQ(::setsockopt(near.get(), SOL_SOCKET, SO_SNDBUF, &room, sizeof room), 0);
  must(set_nonblocking(near.get()));
  spawn([](Parcel parcel, UniqueFd fd) -> Async<> {
    Descriptor socket(std::move(fd));
    must(co_await parcel.deliver(socket));
  }(parcel_of(bytes), std::move(near)));

  Descriptor reader(std::move(far));
  std::string received;
  std::array<char, 4096> buffer{};
  while (const auto count = test::wait_for(reader.read_some(buffer)))
    received.append(buffer.data(), *count);
  EXPECT_TRUE(received == bytes);
}

TEST(Parcel, FailsAtASocketThatHasClosed) {
  std::signal(SIGPIPE, SIG_IGN);
  Descriptor socket(stream_pair().first);
  Parcel parcel = parcel_of(numbers(Parcel::least_size));
  EXPECT_TRUE(fails(test::wait_for(parcel.deliver(socket)), Errc::disconnected, "lost"));
}

TEST(Parcel, OnlySoManyAreHeldAtOnce) {
  const std::string bytes = numbers(Parcel::least_size);
  std::vector<Parcel> held;
  while (held.size() < Parcel::most_at_once) held.push_back(parcel_of(bytes));
  const UniqueFd socket = socket_holding(bytes);
  EXPECT_FALSE(Parcel::take_from(socket.get(), mib));
  held.pop_back();
  EXPECT_EQ(must(Parcel::take_from(socket.get(), mib).value().unpack()), bytes);
}

}  // namespace
}  // namespace berth::async
