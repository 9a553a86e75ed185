#include "egress/rule.hpp"

#include <rapidcheck.h>

#include "egress/company_proxy.hpp"
#include "support/results.hpp"

namespace berth::egress {
namespace {

using test::fails;
using test::must;
using Pairs = std::vector<std::pair<std::string, std::string>>;

bool matches(std::string_view rule, std::string_view authority) {
  return must(Rule::parse(rule)).matches(Target::parse(authority, 0).value());
}

TEST(Rule, IsWrittenInOneWay) {
  for (const auto& [given, normal] : Pairs{{" Example.COM. ", "example.com"},
                                           {"*.Example.com:0443", "*.example.com:443"},
                                           {"10.1.2.3/16:22", "10.1.0.0/16:22"},
                                           {"10.1.2.3/32", "10.1.2.3"},
                                           {"::ffff:10.1.2.3", "10.1.2.3"},
                                           {"2001:DB8:0::1", "2001:db8::1"},
                                           {"[2001:db8::/32]:80", "[2001:db8::/32]:80"}}) {
    EXPECT_EQ(must(Rule::parse(given)).text(), normal);
    EXPECT_EQ(must(Rule::parse(normal)).text(), normal);
  }
}

TEST(Rule, AMistakeIsAnsweredWithAdvice) {
  for (const auto& [given, advice] : Pairs{{"https://example.com/a", "leave out the scheme"},
                                           {"*", "the mode `open`"},
                                           {"None", "`off` or `open`"},
                                           {"b\xC3\xBC"
                                            "cher.example",
                                            "xn--"},
                                           {"", "write example.com"},
                                           {"a.*.com", "write example.com"},
                                           {"a.com:0", ":PORT"},
                                           {"a.com:65536", ":PORT"},
                                           {"10.0.0.0/33", "10.1.0.0/16"},
                                           {"a..com", "write example.com"},
                                           {std::string(64, 'a') + ".com", "with 63 between"}}) {
    EXPECT_TRUE(fails(Rule::parse(given), Errc::invalid_request, advice)) << given;
  }
}

TEST(Rule, AWildcardMatchesWholeLabelsBeneathIt) {
  EXPECT_TRUE(matches("*.example.com", "a.example.com:1"));
  EXPECT_TRUE(matches("*.example.com", "A.b.example.com.:1"));
  EXPECT_FALSE(matches("*.example.com", "example.com:1"));
  EXPECT_FALSE(matches("*.example.com", "badexample.com:1"));
  EXPECT_FALSE(matches("example.com", "a.example.com:1"));
}

TEST(Rule, APortLimitsConnectionsButNotLookups) {
  EXPECT_TRUE(matches("example.com:443", "example.com:443"));
  EXPECT_TRUE(matches("example.com:443", "example.com"));
  EXPECT_FALSE(matches("example.com:443", "example.com:22"));
}

TEST(Rule, ARangeMatchesEitherSpellingOfItsAddressesAndNoOtherFamily) {
  EXPECT_TRUE(matches("192.0.2.0/25", "192.0.2.127:1"));
  EXPECT_TRUE(matches("192.0.2.0/25", "[::ffff:c000:201]:1"));
  EXPECT_FALSE(matches("192.0.2.0/25", "192.0.2.128:1"));
  EXPECT_FALSE(matches("::/0", "192.0.2.1:1"));
  EXPECT_FALSE(matches("0.0.0.0/0", "example.com:1"));
}

TEST(Target, ANumberInDisguiseIsNotAName) {
  EXPECT_TRUE(Target::parse("1e100.net", 80));
  for (const char* text : {"2130706433", "0x7f.1", "0177.0.0.1", "127.1", "0x7f000001", "a.0X1"})
    EXPECT_FALSE(Target::parse(text, 80)) << text;
}

TEST(Rule, WhateverIsAcceptedReadsBackTheSame) {
  EXPECT_TRUE(rc::check([] {
    const auto text = *rc::gen::container<std::string>(
        *rc::gen::inRange<std::size_t>(0, 9), rc::gen::elementOf(std::string("aF01.:*/[]")));
    const auto rule = Rule::parse(text);
    if (rule) RC_ASSERT(must(Rule::parse(rule->text())).text() == rule->text());
  }));
}

TEST(CompanyProxy, ReadsAnAccountAndNeverRepeatsIt) {
  const auto proxy = must(CompanyProxy::parse("HTTP://ann:p%40ss@proxy.test:3128/", ""));
  EXPECT_EQ(proxy.server, (Target{"proxy.test", 3128}));
  EXPECT_EQ(proxy.authorization, "Basic YW5uOnBAc3M=");

  const auto refused = CompanyProxy::parse("socks5://ann:hunter2@proxy.test", "");
  ASSERT_TRUE(fails(refused, Errc::invalid_request, "http://"));
  EXPECT_FALSE(refused.error().message.contains("hunter2"));
}

TEST(CompanyProxy, LeavesOutWhatNoProxyLists) {
  const auto proxy = must(CompanyProxy::parse("proxy.test:1", ".corp.test, 10.0.0.0/8,,"));
  EXPECT_TRUE(proxy.serves({"example.com", 443}, Address::parse("192.0.2.1")));
  EXPECT_FALSE(proxy.serves({"corp.test", 443}, {}));
  EXPECT_FALSE(proxy.serves({"git.corp.test", 443}, {}));
  EXPECT_FALSE(proxy.serves({"example.com", 443}, Address::parse("10.1.1.1")));
  EXPECT_FALSE(must(CompanyProxy::parse("proxy.test:1", "*")).serves({"example.com", 443}, {}));
}

}  // namespace
}  // namespace berth::egress
