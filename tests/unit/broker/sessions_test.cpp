#include "broker/sessions.hpp"

#include <gtest/gtest.h>

#include "support/loop.hpp"
#include "support/temp_folder.hpp"

namespace berth::broker {
namespace {

using test::fails;
using test::must;
using test::wait_for;

class SessionsTest : public testing::Test {
 protected:
  Sessions started() {
    return {store, [this](const std::string& owner) { return tokens[owner]; }};
  }

  std::string open(const std::string& owner, std::int64_t now_ms) {
    return must(wait_for(sessions.open(owner, now_ms))).cookie;
  }

  test::TempFolder folder;
  store::Store store = must(store::Store::open(folder.path("berth.db")));
  std::map<std::string, std::string> tokens{{"ci", "first"}, {"web", "first"}};
  Sessions sessions = started();
};

TEST_F(SessionsTest, ASessionLastsItsLifetimeAndNoLonger) {
  const std::string cookie = open("ci", 1000);
  EXPECT_EQ(sessions.find(cookie, 999 + Sessions::lifetime_ms).value().owner, "ci");
  EXPECT_FALSE(sessions.find(cookie, 1000 + Sessions::lifetime_ms));
}

TEST_F(SessionsTest, ATicketWorksOnceAndNotLate) {
  const std::string ticket = sessions.issue_ticket("ci", 0);
  EXPECT_EQ(must(sessions.redeem(ticket, Sessions::ticket_lifetime_ms - 1)), "ci");
  EXPECT_TRUE(fails(sessions.redeem(ticket, 0), Errc::unauthorized, "has been used"));
  EXPECT_TRUE(fails(sessions.redeem(sessions.issue_ticket("ci", 0), Sessions::ticket_lifetime_ms),
                    Errc::unauthorized, "has expired"));
}

TEST_F(SessionsTest, ANewTokenVoidsItsOwnersSessionsAndTickets) {
  const std::string own = open("ci", 0);
  const std::string others = open("web", 0);
  const std::string ticket = sessions.issue_ticket("ci", 0);
  tokens["ci"] = "second";
  EXPECT_FALSE(sessions.find(own, 0));
  EXPECT_FALSE(sessions.redeem(ticket, 0));
  EXPECT_TRUE(sessions.find(others, 0));
}

TEST_F(SessionsTest, OnlyAnOwnersOwnOldestMakesWay) {
  const std::string others = open("web", 0);
  std::vector<std::string> cookies;
  while (cookies.size() <= Sessions::max_per_owner)
    cookies.push_back(open("ci", std::ssize(cookies)));
  EXPECT_FALSE(sessions.find(cookies.front(), 0));
  EXPECT_TRUE(sessions.find(cookies.at(1), 0));
  EXPECT_TRUE(sessions.find(others, 0));
  EXPECT_EQ(must(store.sessions()).size(), Sessions::max_per_owner + 1);
}

TEST_F(SessionsTest, ALaterBrokerKnowsThoseThatWereNotClosed) {
  const std::string kept = open("ci", 0);
  const std::string closed = open("ci", 0);
  must(wait_for(sessions.close(sessions.find(closed, 0).value())));
  Sessions later = started();
  must(wait_for(later.load()));
  EXPECT_TRUE(later.find(kept, 0));
  EXPECT_FALSE(later.find(closed, 0));
}

}  // namespace
}  // namespace berth::broker
