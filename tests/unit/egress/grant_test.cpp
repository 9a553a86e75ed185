#include "egress/grant.hpp"

#include <algorithm>
#include <set>

#include <rapidcheck.h>

#include "support/results.hpp"

// The rules as functions. Nothing here is dialled.
namespace berth::egress {
namespace {

using test::fails;
using test::must;
using Rules = std::vector<std::string>;

constexpr std::uint16_t api_port = 7000;

Surroundings host() {
  return {{Address::parse("203.0.113.9").value(), Address::parse("10.0.0.9").value()}, {api_port}};
}

EgressGrant allowing(Rules rules) {
  return {EgressMode::allow, std::move(rules)};
}

// What the address is, if the grant keeps it closed.
std::string closed_as(const EgressGrant& grant, std::string_view address, std::uint16_t port = 80) {
  return std::string(
      Grant(grant).closes(Address::parse(address).value(), port, host()).value_or(""));
}

TEST(Grant, OffIncludesNothingAndOpenEverything) {
  const Target target{"example.com", 443};
  EXPECT_FALSE(Grant({EgressMode::off, {"example.com"}}).includes(target));
  EXPECT_FALSE(Grant(allowing({"example.org"})).includes(target));
  EXPECT_TRUE(Grant(allowing({"example.org", "example.com"})).includes(target));
  EXPECT_TRUE(Grant({EgressMode::open}).includes(target));
}

TEST(Grant, OpenIsOnlyThePublicInternet) {
  const EgressGrant open{EgressMode::open};
  for (const char* address : {"192.0.2.1", "172.32.0.1", "100.128.0.1", "2001:db8::1",
                              "64:ff9b::c000:201", "2002:c000:201::1"}) {
    EXPECT_EQ(closed_as(open, address), "") << address;
  }
  const std::vector<std::pair<std::string, Rules>> closed{
      {"the host's loopback", {"127.0.0.1", "127.9.9.9", "0.0.0.0", "::1", "::", "::ffff:7f00:1"}},
      {"a link-local address",
       {"169.254.169.254", "fe80::1", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::"}},
      {"a private address",
       {"10.0.0.1", "172.31.255.255", "192.168.0.1", "100.100.100.200", "fd00:ec2::254"}},
      {"a cloud's own address", {"168.63.129.16"}},
      {"a reserved address", {"192.0.0.192", "224.0.0.1", "255.255.255.255", "ff02::1", "::a00:1"}},
      {"an address of the broker's host", {"203.0.113.9"}},
  };
  for (const auto& [what, addresses] : closed) {
    for (const std::string& address : addresses)
      EXPECT_EQ(closed_as(open, address), what) << address;
  }
}

TEST(Grant, AClosedAddressOpensOnlyToARuleWithinItsRange) {
  EXPECT_EQ(closed_as(allowing({"10.1.0.0/16"}), "10.1.2.3"), "");
  EXPECT_EQ(closed_as(allowing({"10.1.2.3:80"}), "10.1.2.3"), "");
  EXPECT_EQ(closed_as({EgressMode::open, {"169.254.169.254"}}, "169.254.169.254"), "");
  for (const char* rule : {"0.0.0.0/0", "8.0.0.0/6", "10.2.0.0/16", "10.1.2.3:22", "git.test"})
    EXPECT_EQ(closed_as(allowing({rule}), "10.1.2.3"), "a private address") << rule;
}

TEST(Grant, TheApiOpensOnlyToItsVeryAddressAndPort) {
  for (const std::string address : {"127.0.0.1", "10.0.0.9", "203.0.113.9"}) {
    const EgressGrant wide = allowing({address, address + "/24:7000"});
    EXPECT_EQ(closed_as(wide, address, api_port + 1), "");
    EXPECT_EQ(closed_as(wide, address, api_port), "the broker's own API");
    EXPECT_EQ(closed_as(allowing({address + ":7000"}), address, api_port), "");
  }
}

TEST(Grant, IsNormalisedOrRefused) {
  EXPECT_EQ(must(normalise(allowing({"A.com", "a.com.", "b.com"}))).allow,
            (Rules{"a.com", "b.com"}));
  EXPECT_TRUE(fails(normalise({EgressMode::off, {"a.com"}}), Errc::invalid_request, "'allow'"));
  EXPECT_TRUE(test::succeeds(normalise(allowing(Rules(max_rules, "a.com")))));
  EXPECT_TRUE(fails(normalise(allowing(Rules(max_rules + 1, "a.com"))), Errc::too_large));
}

TEST(Grant, IsCutDownToWhatTheCeilingHas) {
  const EgressGrant ceiling = allowing({"*.a.com", "b.com:443"});
  EXPECT_EQ(cut_down(allowing({"x.a.com:22"}), ceiling, host()), allowing({"x.a.com:22"}));
  EXPECT_EQ(cut_down(allowing({"b.com", "c.com"}), ceiling, host()), allowing({"b.com:443"}));
  EXPECT_EQ(cut_down({EgressMode::open}, ceiling, host()), ceiling);
  EXPECT_EQ(cut_down(allowing({"c.com"}), ceiling, host()), EgressGrant{});
  EXPECT_EQ(cut_down(allowing({"10.0.0.1"}), {EgressMode::open}, host()), EgressGrant{});
}

EgressGrant any_grant() {
  const Rules choices{"a.com",       "a.com:80",         "*.a.com",          "x.a.com:7000",
                      "0.0.0.0/0",   "0.0.0.0/0:7000",   "10.0.0.0/8",       "10.0.0.0/24:7000",
                      "10.0.0.9",    "10.0.0.9:7000",    "127.0.0.1",        "127.0.0.1:7000",
                      "203.0.113.9", "203.0.113.0/24",   "203.0.113.9:7000", "192.0.2.1:80",
                      "8.0.0.0/6",   "169.254.0.0/16:80"};
  const auto mode = *rc::gen::element(EgressMode::off, EgressMode::allow, EgressMode::open);
  const std::size_t count = mode == EgressMode::off ? 0 : *rc::gen::inRange(0, 5);
  return must(normalise({mode, *rc::gen::container<Rules>(count, rc::gen::elementOf(choices))}));
}

// Every connection of a small world that the grant allows: by address, and by a name that leads
// there.
std::set<std::string> reach_of(const EgressGrant& given) {
  const Grant grant(given);
  std::set<std::string> reached;
  for (const std::string address :
       {"192.0.2.1", "10.0.0.1", "10.0.0.9", "127.0.0.1", "203.0.113.9", "169.254.169.254"}) {
    for (const std::uint16_t port : {std::uint16_t{80}, api_port}) {
      if (grant.closes(Address::parse(address).value(), port, host())) continue;
      for (const std::string& name : Rules{address, "a.com", "x.a.com", "b.com"}) {
        if (grant.includes({name, port})) reached.insert(format("{} {} {}", name, address, port));
      }
    }
  }
  return reached;
}

TEST(Grant, CutDownNeverReachesMoreThanWasWantedOrThanTheCeiling) {
  for (int round = 0; round < 10; ++round) {
    EXPECT_TRUE(rc::check([] {
      const EgressGrant wanted = any_grant();
      const EgressGrant ceiling = any_grant();
      const auto reached = reach_of(cut_down(wanted, ceiling, host()));
      RC_ASSERT(std::ranges::includes(reach_of(ceiling), reached));
      RC_ASSERT(std::ranges::includes(reach_of(wanted), reached));
      RC_ASSERT(cut_down(ceiling, ceiling, host()) == ceiling);
    }));
  }
}

}  // namespace
}  // namespace berth::egress
