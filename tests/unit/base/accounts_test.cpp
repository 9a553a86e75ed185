#include "base/accounts.hpp"

#include "support/results.hpp"

namespace berth::test {
namespace {

Result<Account> find(std::string_view user) {
  return find_account(user, "broken line\napp:x:1000:100::/home/app:/bin/sh\nap:x:1001:1001::/:\n",
                      "users:x:100:\naudio:x:29:other,app\nstaff:x:50:application\n");
}

TEST(Accounts, FindsAUserByNameOrNumberWithItsGroups) {
  for (const char* user : {"app", "1000"}) {
    const auto account = must(find(user));
    EXPECT_EQ(account.name, "app");
    EXPECT_EQ(account.uid, 1000);
    EXPECT_EQ(account.gid, 100);
    EXPECT_EQ(account.groups, std::vector<gid_t>{29});
  }
  EXPECT_TRUE(must(find("ap")).groups.empty());
}

TEST(Accounts, AGivenGroupIsTheOnlyOne) {
  EXPECT_EQ(must(find("app:staff")).gid, 50);
  EXPECT_EQ(must(find("app:7")).gid, 7);
  EXPECT_TRUE(must(find("app:staff")).groups.empty());
}

TEST(Accounts, NumbersAndRootNeedNoEntry) {
  const auto account = must(find("4242"));
  EXPECT_EQ(account.name, "");
  EXPECT_EQ(account.uid, 4242);
  EXPECT_EQ(account.gid, 4242);
  EXPECT_EQ(must(find_account("root:root", "", "")).uid, 0);
}

TEST(Accounts, RefusesUnknownNamesAndImpossibleNumbers) {
  EXPECT_TRUE(fails(find("ghost"), Errc::invalid_request, "no user 'ghost'"));
  EXPECT_TRUE(fails(find("app:ghost"), Errc::invalid_request, "no group 'ghost'"));
  for (const char* user : {"", "-1", "4294967295", "4294967296", "app:4294967295"}) {
    EXPECT_TRUE(fails(find(user), Errc::invalid_request)) << user;
  }
  EXPECT_TRUE(succeeds(find("4294967294")));
}

}  // namespace
}  // namespace berth::test
