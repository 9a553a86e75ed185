#include "broker/admission.hpp"

#include <gmock/gmock.h>

#include "support/results.hpp"

namespace berth::broker {
namespace {

using test::fails;
using test::must;
using test::succeeds;
using testing::ElementsAre;
using testing::HasSubstr;

class Admission : public testing::Test {
 protected:
  Result<Admitted> ask(const SandboxRequest& request, const store::ImageRecord* image = nullptr) {
    return admit(request, policy, offer, image);
  }

  Policy policy{.default_provider = "some"};
  provider::Description offer{.capabilities{.isolation = provider::Isolation::namespaces,
                                            .egress_modes = {EgressMode::off},
                                            .limits_cpu = true,
                                            .limits_memory = true,
                                            .limits_processes = true,
                                            .images = true,
                                            .host_image = true,
                                            .writable_root = true,
                                            .writable_host_image = true,
                                            .switch_user = true}};
};

TEST_F(Admission, ALimitThatIsNotEnforcedIsDroppedWithANoteOrRefused) {
  policy.require_limits = true;
  EXPECT_EQ(must(ask({})).spec.settings.memory_mib, 2048);
  offer.capabilities.limits_memory = false;
  EXPECT_TRUE(fails(ask({}), Errc::unsupported, "memoryMib"));

  policy.require_limits = false;
  const auto admitted = must(ask({.settings{.memory_mib = 64}}));
  EXPECT_EQ(admitted.spec.settings.memory_mib, std::nullopt);
  EXPECT_THAT(admitted.notes,
              ElementsAre(HasSubstr("the some provider does not enforce memoryMib")));
}

TEST_F(Admission, ALifetimeIsDroppedOrCappedAsTheProviderRequires) {
  policy.settings = {.memory_mib = 64, .sandbox_timeout_ms = 9000};
  const SandboxRequest request{.settings{.sandbox_timeout_ms = 5000}};
  EXPECT_EQ(must(ask({})).spec.settings.sandbox_timeout_ms, 9000);
  EXPECT_EQ(must(ask(request)).spec.settings.sandbox_timeout_ms, 5000);
  EXPECT_EQ(must(ask(request)).spec.settings.memory_mib, 64);

  offer.capabilities.lifecycle.max_lifetime = 6000;
  EXPECT_TRUE(must(ask(request)).notes.empty());
  EXPECT_THAT(must(ask({})).notes, ElementsAre(HasSubstr("ends a machine after 6000 ms")));

  offer.capabilities.limits_lifetime = false;
  EXPECT_EQ(must(ask(request)).spec.settings.sandbox_timeout_ms, std::nullopt);
  EXPECT_THAT(
      must(ask(request)).notes,
      ElementsAre(HasSubstr("some provider does not enforce sandboxTimeoutMs; the deployment")));
}

TEST_F(Admission, EgressThatCannotBeEnforcedIsRefused) {
  EXPECT_TRUE(succeeds(ask({.egress = EgressGrant{EgressMode::off}})));
  EXPECT_TRUE(fails(ask({.egress = EgressGrant{EgressMode::open}}), Errc::unsupported));
}

TEST_F(Admission, AMemberIsHeldToItsQuotas) {
  store::MemberRecord member{.name = "ci"};
  const auto bind = [&](const Settings& settings) {
    return bind_to_quotas({.settings = settings}, member, policy, offer.capabilities);
  };
  EXPECT_TRUE(succeeds(bind({.memory_mib = 2048})));
  EXPECT_TRUE(fails(bind({.memory_mib = 2049}), Errc::forbidden, "berth token set ci"));

  member.quotas.most.memory_mib = 512;
  EXPECT_EQ(must(bind({})).settings.memory_mib, 512);
  member.quotas.most.memory_mib = 8192;
  EXPECT_EQ(must(bind({})).settings.memory_mib, 2048);
  EXPECT_EQ(must(bind({.memory_mib = 8192})).settings.memory_mib, 8192);

  member.quotas.most.disk_mib = 64;
  EXPECT_TRUE(fails(bind({}), Errc::unsupported, "diskMib has a quota"));
  offer.capabilities.limits_disk = true;
  EXPECT_EQ(must(bind({})).settings.disk_mib, 64);
}

TEST_F(Admission, RootNeedsAWritableRootWhichTheOperatorCanForbid) {
  EXPECT_TRUE(fails(ask({.user = "0:5"}), Errc::forbidden));
  EXPECT_EQ(must(ask({.writable_root = true})).spec.user, "root");
  policy.allow_writable_root = false;
  EXPECT_TRUE(fails(ask({.writable_root = true}), Errc::forbidden));
}

TEST_F(Admission, TheSandboxOverridesItsImage) {
  store::ImageRecord image{.provider = "some", .working_directory = "/app", .user = "app"};
  EXPECT_EQ(must(ask({}, &image)).spec.user, "app");
  EXPECT_EQ(must(ask({.user = "other"}, &image)).spec.user, "other");
  EXPECT_EQ(must(ask({.working_directory = "src"}, &image)).spec.working_directory, "/app/src");
  image.user = "root";
  EXPECT_EQ(must(ask({}, &image)).spec.user, "10001");
}

TEST_F(Admission, AnUnavailableProviderIsRefusedWithItsFix) {
  offer.findings = {{"step", Finding::Verdict::failed, "it broke", "mend it"}};
  EXPECT_TRUE(fails(ask({}), Errc::unavailable, "it broke; mend it"));
}

}  // namespace
}  // namespace berth::broker
