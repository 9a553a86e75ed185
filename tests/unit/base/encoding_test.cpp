#include "base/encoding.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace berth {
namespace {

TEST(Encoding, Hex) {
  EXPECT_EQ(to_hex(std::string("\x00\x7f\xff", 3)), "007fff");
  EXPECT_EQ(from_hex("007fFF"), std::string("\x00\x7f\xff", 3));
  for (const char* text : {"0", "0g", "-1"}) EXPECT_EQ(from_hex(text), std::nullopt) << text;
}

TEST(Encoding, Base64PadsEachLength) {
  EXPECT_EQ(to_base64(""), "");
  EXPECT_EQ(to_base64("f"), "Zg==");
  EXPECT_EQ(to_base64("fo"), "Zm8=");
  EXPECT_EQ(to_base64("foo"), "Zm9v");
  EXPECT_EQ(to_base64("\xfb\xff"), "+/8=");
}

TEST(Encoding, Base64AllowsWrappedAndUnpaddedTextButNothingElse) {
  EXPECT_EQ(from_base64("Zm9v\r\nYg==\n"), "foob");
  EXPECT_EQ(from_base64("Zg"), "f");
  for (const char* text : {"Z", "Zm 9v", "Zg==Zg==", "Zm9-"}) {
    EXPECT_EQ(from_base64(text), std::nullopt) << text;
  }
}

TEST(Encoding, PercentEscapesAllButTheUnreserved) {
  EXPECT_EQ(percent_encode("aZ9-._~ /+%\xff"), "aZ9-._~%20%2f%2b%25%ff");
  EXPECT_EQ(percent_decode("a+%2F%2f"), "a+//");
  for (const char* text : {"%", "%2", "a%2", "%zz", "%2z", "%-1"}) {
    EXPECT_EQ(percent_decode(text), std::nullopt) << text;
  }
}

TEST(Encoding, AnyBytesSurviveARoundTrip) {
  EXPECT_TRUE(rc::check([](const std::vector<char>& raw) {
    const std::string bytes(raw.begin(), raw.end());
    RC_ASSERT(from_base64(to_base64(bytes)).value() == bytes);
    RC_ASSERT(percent_decode(percent_encode(bytes)).value() == bytes);
  }));
}

}  // namespace
}  // namespace berth
