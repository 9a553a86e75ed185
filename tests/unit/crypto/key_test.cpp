#include "crypto/key.hpp"

#include <rapidcheck.h>

#include "base/encoding.hpp"
#include "support/results.hpp"

namespace berth::crypto {
namespace {

using test::fails;
using test::must;

// These stand for what users have stored. They were made with Node's crypto, by the documented
// format.
TEST(Key, ReadsFormatOne) {
  const Key key("material");
  EXPECT_EQ(must(key.unseal("1:dHdlbHZlIGJ5dGVzpapUXaJVCjKlCV1R+57e2ukpp39mQTE=", "owner/NAME")),
            "a value");
  EXPECT_EQ(key.sign("terms"), "8d0a891931dd6fce84cf2d5a07dffe61");
}

TEST(Key, OpensWhatItSealedAndNeverSealsAlike) {
  EXPECT_TRUE(rc::check([](const std::string& plain, const std::string& context) {
    const Key key("material");
    const std::string sealed = must(key.seal(plain, context));
    RC_ASSERT(must(key.unseal(sealed, context)) == plain);
    RC_ASSERT(must(key.seal(plain, context)) != sealed);
  }));
}

TEST(Key, RefusesAnotherKeyAnotherPlaceAndAnyChange) {
  const Key key("material");
  const std::string sealed = must(key.seal("a value", "here"));
  EXPECT_TRUE(fails(Key("other").unseal(sealed, "here"), Errc::damaged));
  EXPECT_TRUE(fails(key.unseal(sealed, "there"), Errc::damaged));

  const std::string bytes = from_base64(sealed.substr(2)).value();
  EXPECT_EQ(must(key.unseal("1:" + to_base64(bytes), "here")), "a value");
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    std::string changed = bytes;
    changed[index] ^= 1;
    EXPECT_TRUE(fails(key.unseal("1:" + to_base64(changed), "here"), Errc::damaged));
    EXPECT_TRUE(fails(key.unseal("1:" + to_base64(bytes.substr(0, index)), "here"), Errc::damaged));
  }
}

}  // namespace
}  // namespace berth::crypto
