#include "http/connection.hpp"

#include <rapidcheck.h>

#include "http/head.hpp"
#include "support/loop.hpp"

namespace berth::http {
namespace {

using test::fails;
using test::must;
using test::wait_for;

// A connection whose peer has sent `bytes` and closed.
std::unique_ptr<Connection> having_received(std::string_view bytes) {
  auto [ours, theirs] = test::stream_pair();
  must(write_all(theirs.get(), bytes));
  return std::make_unique<Connection>(std::move(ours), std::nullopt);
}

Result<Request> next_request(Connection& connection) {
  return wait_for(connection.read_request(Clock::time_point::max()));
}

Result<std::string> body_of(std::string_view request, std::size_t limit = kib) {
  const auto connection = having_received(request);
  TRY(next_request(*connection));
  return wait_for(connection->read_body(limit));
}

TEST(Connection, KeepsPipelinedRequestsApart) {
  const auto connection = having_received(
      "PUT /a HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi"
      "PUT /b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n2\r\nyz\r\n0\r\n\r\n"
      "GET /c HTTP/1.1\r\n\r\n");
  for (const auto& [target, body] : Headers{{"/a", "hi"}, {"/b", "xyz"}, {"/c", ""}}) {
    EXPECT_EQ(must(next_request(*connection)).target, target);
    EXPECT_EQ(must(wait_for(connection->read_body(kib))), body);
  }
  EXPECT_TRUE(fails(next_request(*connection), Errc::disconnected));
}

TEST(Connection, ABodyThatIsCutShortIsAnError) {
  EXPECT_TRUE(fails(body_of("PUT / HTTP/1.1\r\nContent-Length: 3\r\n\r\nhi"), Errc::disconnected));
  EXPECT_TRUE(fails(body_of("PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n"),
                    Errc::disconnected));
}

TEST(Connection, ABodyHasALimitHoweverItIsSent) {
  for (const char* request :
       {"PUT / HTTP/1.1\r\nContent-Length: 3\r\n\r\nabc",
        "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\n\r\n"}) {
    EXPECT_EQ(must(body_of(request, 3)), "abc");
    EXPECT_TRUE(fails(body_of(request, 2), Errc::too_large));
  }
}

TEST(Connection, RefusesALengthThatCanBeReadTwoWays) {
  EXPECT_TRUE(fails(
      body_of("PUT / HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
      Errc::invalid_request));
  EXPECT_TRUE(fails(body_of("PUT / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab"),
                    Errc::invalid_request));
}

TEST(Connection, ReadsBackTheChunksThatItWrites) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& pieces) {
    auto [ours, theirs] = test::stream_pair();
    Connection writer(std::move(ours), std::nullopt);
    Connection reader(std::move(theirs), std::nullopt);
    must(wait_for(writer.begin_body(start_line(Response{}), std::nullopt)));
    std::string whole;
    for (const std::string& piece : pieces) {
      must(wait_for(writer.write_body(piece)));
      whole += piece;
    }
    must(wait_for(writer.finish_body()));
    RC_ASSERT(must(wait_for(reader.read_response())).status == 200);
    RC_ASSERT(must(wait_for(reader.read_body(mib))) == whole);
  }));
}

TEST(Head, AValueCannotAddAHeader) {
  EXPECT_EQ(header_lines({{"A", "b\r\nC: d"}}), "A: b  C: d\r\n");
}

}  // namespace
}  // namespace berth::http
