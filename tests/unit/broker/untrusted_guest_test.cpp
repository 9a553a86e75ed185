// The broker's client against a guest that says what it likes.

#include "broker/task.hpp"
#include "provider/guest_socket.hpp"
#include "support/loop.hpp"

namespace berth::broker {
namespace {

using test::fails;
using test::must;
using test::wait_for;
using wire::Type;

template <typename Message>
std::string frame(wire::RequestId request, const Message& message, const std::string& data = "",
                  Type type = Type::reply) {
  return wire::frame_head(type, request, wire::encode(message), data.size()) + data;
}

class UntrustedGuest : public testing::Test {
 protected:
  void TearDown() override { client_->close({}); }

  // What the first read of a log gives, if the guest answers with these bytes after its welcome.
  Result<Output> read_given(const std::string& bytes) {
    auto [ours, theirs] = test::stream_pair();
    must(write_all(theirs.get(), frame(0, wire::Welcome{wire::protocol_version}) + bytes));
    brokers_end_ = std::move(ours);
    guests_end_ = std::move(theirs);
    client_ = GuestClient::open({.connect = [this] { return connect(); }});
    client_->on_lost = [this](const Error&, bool) { lost = true; };
    Task task(client_, "id");
    return wait_for(task.read_at(5, {}));
  }

  bool lost = false;

 private:
  Async<Result<std::unique_ptr<provider::ByteStream>>> connect() {
    co_return provider::stream_over(std::move(brokers_end_));
  }

  UniqueFd brokers_end_;
  UniqueFd guests_end_;
  std::shared_ptr<GuestClient> client_;
};

TEST_F(UntrustedGuest, OutputThatAddsUpIsTaken) {
  const auto output = must(read_given(frame(1, wire::Output{7, {{wire::Stream::err, 2}}}, "hi")));
  EXPECT_EQ(output.chunks().at(0).bytes, "hi");
  EXPECT_EQ(output.missed, 2U);
  EXPECT_FALSE(lost);
}

TEST_F(UntrustedGuest, RunsLongerThanTheDataAreRefused) {
  EXPECT_TRUE(fails(read_given(frame(1, wire::Output{5, {{wire::Stream::out, 3}}}, "hi")),
                    Errc::protocol_error));
}

TEST_F(UntrustedGuest, OutputFromBeforeTheOffsetIsRefused) {
  EXPECT_TRUE(fails(read_given(frame(1, wire::Output{4})), Errc::protocol_error));
}

TEST_F(UntrustedGuest, AnOversizedFrameEndsTheMachine) {
  EXPECT_TRUE(fails(read_given(wire::frame_head(Type::reply, 1, "", gib)), Errc::machine_lost));
  EXPECT_TRUE(lost);
}

TEST_F(UntrustedGuest, ItsErrorsCannotPassForTheBrokersOrSteerATerminal) {
  const Error claim{Errc::unauthorized, "\x1b[2J"};
  EXPECT_TRUE(fails(read_given(frame(1, claim, "", Type::failure)), Errc::internal, "\\x1b[2J"));
}

}  // namespace
}  // namespace berth::broker
