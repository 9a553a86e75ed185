#include <rapidcheck.h>

#include "base/encoding.hpp"
#include "base/units.hpp"
#include "egress/credential.hpp"
#include "egress/dns.hpp"
#include "egress/names.hpp"
#include "support/results.hpp"

// What the gateway reads and rewrites: DNS packets and HTTP headers.
namespace berth::egress {
namespace {

using namespace std::string_literals;

std::string query_for(const std::vector<std::string>& labels, char type = 1) {
  std::string packet = "\x12\x34\1\0\0\1\0\0\0\0\0\0"s;
  for (const std::string& label : labels) packet += static_cast<char>(label.size()) + label;
  return packet + "\0\0"s + type + "\0\1"s;
}

TEST(Dns, AnswersWithTheQuestionAsItWasAsked) {
  const std::string packet = query_for({"eXample", "com"});
  const auto query = dns::parse(packet + "an additional record").value();
  EXPECT_EQ(query.name, "example.com");

  const std::array addresses{Address::parse("2001:db8::1").value(),
                             Address::parse("192.0.2.7").value()};
  EXPECT_EQ(dns::answer(query, dns::Code::ok, addresses),
            "\x12\x34\x81\x80\0\1\0\1\0\0\0\0"s + packet.substr(12) +
                "\xC0\x0C\0\1\0\1\0\0\0\5\0\4\xC0\0\2\7"s);
  EXPECT_EQ(dns::answer(query, dns::Code::no_such_name),
            "\x12\x34\x81\x83\0\1\0\0\0\0\0\0"s + packet.substr(12));
}

TEST(Dns, ALabelCannotPassForTwo) {
  EXPECT_EQ(dns::parse(query_for({"a", "example", "com"})).value().name, "a.example.com");
  EXPECT_EQ(dns::parse(query_for({"a.example", "com"})).value().name, "");
  EXPECT_EQ(dns::parse(query_for({"a\0b"s, "com"})).value().name, "");
}

TEST(Dns, APacketThatIsCutShortOrPointsElsewhereIsDropped) {
  const std::string packet = query_for({"example", "com"});
  for (std::size_t size = 0; size < packet.size(); ++size)
    EXPECT_FALSE(dns::parse(packet.substr(0, size))) << size;
  EXPECT_FALSE(dns::parse(packet.substr(0, 12) + "\xC0\x0C\0\1\0\1"s));
}

TEST(Dns, AnAnswerToAnythingFitsInOneDatagram) {
  const std::vector addresses(100, Address::parse("192.0.2.7").value());
  EXPECT_TRUE(rc::check([&](const std::vector<std::string>& labels) {
    const auto query = dns::parse(query_for(labels));
    if (query) RC_ASSERT(dns::answer(*query, dns::Code::ok, addresses).size() <= 512U);
  }));
}

TEST(Names, EachHasAnAddressOfItsOwnUntilTheOldestIsForgotten) {
  const Range stand_ins = Range::parse("198.18.0.0/15").value();
  Names names;
  std::vector<Address> given;
  given.reserve(Names::capacity);
  for (std::size_t index = 0; index < Names::capacity; ++index)
    given.push_back(names.stand_in_for(format("n{}", index)));
  for (std::size_t index = 0; index < Names::capacity; ++index) {
    ASSERT_TRUE(stand_ins.contains(given[index]));
    ASSERT_EQ(names.name_at(given[index]), format("n{}", index));
  }
  EXPECT_EQ(names.stand_in_for("n0"), given[0]);
  names.stand_in_for("another");
  EXPECT_EQ(names.name_at(given[0]), std::nullopt);
  EXPECT_EQ(names.name_at(given[1]), "n1");
}

class Credentials : public testing::Test {
 protected:
  http::Headers sent_for(http::Headers headers) {
    used = add_credentials(headers, {&credential, 1});
    return headers;
  }

  Credential credential{.name = "TOKEN", .value = "the-real-value", .placeholder = "stand-in"};
  std::vector<std::string> used;
};

TEST_F(Credentials, GoOnlyIntoTheHeadersThatAreMeantForThem) {
  const http::Headers asked{{"authorization", "Bearer stand-in"}, {"Origin", "stand-in"}};
  EXPECT_EQ(sent_for(asked),
            (http::Headers{{"authorization", "Bearer the-real-value"}, {"Origin", "stand-in"}}));
  EXPECT_EQ(used, std::vector<std::string>{"TOKEN"});

  credential.header = "Private-Token";
  EXPECT_EQ(sent_for(asked), asked);
  EXPECT_TRUE(used.empty());
  EXPECT_EQ(sent_for({{"PRIVATE-TOKEN", "stand-in"}})[0].second, "the-real-value");
}

TEST_F(Credentials, GoIntoABasicAccountOrMakeOne) {
  const http::Headers real{{"Authorization", "Basic " + to_base64("git:the-real-value")}};
  EXPECT_EQ(sent_for({{"Authorization", "Basic " + to_base64("git:stand-in")}}), real);
  EXPECT_EQ(sent_for({}), http::Headers{});

  credential.username = "git";
  EXPECT_EQ(sent_for({}), real);
  const http::Headers own{{"Authorization", "Bearer another"}};
  EXPECT_EQ(sent_for(own), own);
}

TEST_F(Credentials, AreHiddenWhenAHeaderEchoesThem) {
  http::Headers headers{{"Location", "/?t=the-real-value"},
                        {"Server", "the-real"},
                        {"X-Echo", "Basic " + to_base64("git:the-real-value")}};
  hide_credentials(headers, {&credential, 1});
  EXPECT_EQ(headers, (http::Headers{{"Server", "the-real"}}));
}

TEST_F(Credentials, CannotMultiplyEachOther) {
  credential.value = "stand-in stand-in";
  const std::vector many(200, credential);
  http::Headers headers{{"Authorization", credential.value}, {"X-Api-Key", credential.value}};
  EXPECT_EQ(add_credentials(headers, many).size(), many.size());
  EXPECT_LT(headers[0].second.size() + headers[1].second.size(), 2 * kib);
}

}  // namespace
}  // namespace berth::egress
