#include "guest/patterns.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "support/results.hpp"

namespace berth::guest {
namespace {

using test::must;

bool matches(std::string_view glob, std::string_view path) {
  return must(must(Pattern::from_glob(glob)).find(path)).has_value();
}

TEST(Glob, StarsStopAtSlashesAndDoubleStarsDoNot) {
  EXPECT_TRUE(matches("src/*.c", "src/a.c"));
  EXPECT_FALSE(matches("src/*.c", "src/deep/a.c"));
  EXPECT_FALSE(matches("src/*.c", "other/src/a.c"));
  EXPECT_TRUE(matches("./src/**/*.c", "src/a.c"));
  EXPECT_TRUE(matches("src/**", "src/deep/er/a.c"));
}

TEST(Glob, WithNoSlashIsForTheWholeLastName) {
  EXPECT_TRUE(matches("a.c", "deep/a.c"));
  EXPECT_FALSE(matches("a.c", "deep/data.c"));
  EXPECT_FALSE(matches("a.c", "a.c/inner"));
  EXPECT_FALSE(matches("a.c", "a.c\n"));
  EXPECT_FALSE(matches("a.c", "abc"));
}

TEST(Glob, HasChoicesAndClasses) {
  EXPECT_TRUE(matches("{a,b{1,2}}.c", "b2.c"));
  EXPECT_FALSE(matches("{a,b{1,2}}.c", "b.c"));
  EXPECT_TRUE(matches("[]a-c]", "]"));
  EXPECT_FALSE(matches("[!a-c]", "b"));
  EXPECT_TRUE(matches("a,b}[", "a,b}["));
}

TEST(Glob, AnyTextIsReadOrRefused) {
  EXPECT_TRUE(rc::check([] {
    const auto glob =
        *rc::gen::container<std::string>(rc::gen::elementOf(std::string("a/*?[]{},!-\\")));
    auto pattern = Pattern::from_glob(glob);
    const bool is_sound =
        pattern ? pattern->find("a/a").has_value() : pattern.error().code == Errc::invalid_request;
    RC_ASSERT(is_sound);
  }));
}

TEST(Pattern, FindsTextAmongBytesThatAreNotUtf8) {
  EXPECT_EQ(must(must(Pattern::compile("É", true)).find("\xFF é")), 2U);
}

}  // namespace
}  // namespace berth::guest
