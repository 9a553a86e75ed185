#include "json/json.hpp"

#include <rapidcheck.h>

#include "support/results.hpp"

namespace berth::json {
namespace {

using test::fails;
using test::must;
using test::succeeds;

TEST(Json, IsWrittenAsPeopleWriteIt) {
  const std::string text = R"({"a":[1.5,-2,[],{},"[","\"\n"],"{":{"b":null,"c":true}})";
  EXPECT_EQ(serialize(must(parse(text))), text);
}

TEST(Json, NestsOnlySoDeep) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_TRUE(succeeds(parse(nested(32))));
  EXPECT_TRUE(fails(parse(nested(33)), Errc::invalid_request));
}

TEST(Json, CarriesAnyBytesExactly) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    Object object{{"request", from_bytes(bytes)}};
    set_text(object, "reply", bytes);
    const Object received = must(parse(serialize(object))).as_object();
    RC_ASSERT(to_bytes(received.at("request")).value_or("lost") == bytes);
    RC_ASSERT(exact_text(received, "reply") == bytes);
  }));
}

}  // namespace
}  // namespace berth::json
