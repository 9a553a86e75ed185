#include "broker/previews.hpp"

#include <gtest/gtest.h>

namespace berth::broker {
namespace {

TEST(Previews, AHostNamesOnePortOfOneSandbox) {
  const PreviewSite site{true, "previews.test", 443};
  EXPECT_EQ(origin_of(site, {"abc", 3000}), "https://3000-abc.previews.test");
  for (const char* host : {"3000-abc.previews.test", "3000-ABC.Previews.test.:8443"}) {
    const Preview preview = preview_at(site, host).value();
    EXPECT_EQ(preview.sandbox_id, "abc");
    EXPECT_EQ(preview.port, 3000);
  }
  for (const char* host :
       {"previews.test", "abc.previews.test", "3000-abc.x.previews.test", "3000-abc.other.test",
        "3000.a-b.previews.test", "65536-abc.previews.test", "3000-abc", "3000", ""}) {
    EXPECT_FALSE(preview_at(site, host)) << host;
  }
}

}  // namespace
}  // namespace berth::broker
