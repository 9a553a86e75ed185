#include "base/text.hpp"

#include <array>

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace berth {
namespace {

using namespace std::chrono_literals;

TEST(Text, SplitAndJoinKeepEmptyParts) {
  EXPECT_EQ(split(",a,,b", ','), (std::vector<std::string_view>{"", "a", "", "b"}));
  EXPECT_EQ(join(std::vector<std::string>{"", "a", ""}, ", "), ", a, ");
}

TEST(Text, ReadsTimesInAnyZone) {
  EXPECT_EQ(parse_time("1970-01-02T00:00:00Z"), 86'400'000);
  EXPECT_EQ(parse_time("1970-01-02T01:30:00.25+01:30"), 86'400'250);
  EXPECT_EQ(parse_time("1970-01-01T00:00:00.123456-00:01"), 60'123);
  for (const char* text : {"", "1970-01-01", "1970-01-01T00:00:00", "1970-01-01T00:00:00Zx"})
    EXPECT_EQ(parse_time(text), std::nullopt) << text;
}

TEST(Text, TrimsOnlyTheEnds) {
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(trim(" \n"), "");
}

TEST(Text, IgnoresTheCaseOfLettersOnly) {
  EXPECT_TRUE(equal_ignoring_case("Content-Type", "content-TYPE"));
  EXPECT_FALSE(equal_ignoring_case("[", "{"));
  EXPECT_FALSE(equal_ignoring_case("a", "ab"));
}

TEST(Text, ANumberIsTheWholeTextAndFitsItsType) {
  EXPECT_EQ(parse_number<std::uint8_t>("255"), 255);
  EXPECT_EQ(parse_number<int>("755", 8), 0755);
  for (const char* text : {"", "256", "-1", "1x", " 1"}) {
    EXPECT_EQ(parse_number<std::uint8_t>(text), std::nullopt) << text;
  }
}

TEST(Text, Durations) {
  EXPECT_EQ(parse_duration("500ms"), 500ms);
  EXPECT_EQ(parse_duration("10"), 10s);
  EXPECT_EQ(parse_duration("1.5m"), 90s);
  EXPECT_EQ(parse_duration("2h"), 2h);
  EXPECT_EQ(parse_duration("1d"), 24h);
  for (const char* text : {"", "s", "-1s", "1w", "1e3", "nan", "inf", "99999999d"}) {
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
  }
}

TEST(Text, Sizes) {
  EXPECT_EQ(parse_size("512"), 512U);
  EXPECT_EQ(parse_size("0B"), 0U);
  EXPECT_EQ(parse_size("64KiB"), 65'536U);
  EXPECT_EQ(parse_size("1.5 gib"), 1'610'612'736U);
  EXPECT_EQ(parse_size("2M"), 2'097'152U);
  EXPECT_EQ(parse_size("2Mi"), 2'097'152U);
  EXPECT_EQ(parse_size("2TB"), 2'000'000'000'000U);
  for (const char* text : {"", "GiB", "-1", "1e3", "1,5G", "1 GiBs", "nan", "inf", "99999999T"}) {
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
  EXPECT_EQ(human_size(1023), "1023 B");
  EXPECT_EQ(human_size(1536), "1.5 KiB");
  EXPECT_EQ(human_size(UINT64_MAX), "16777216.0 TiB");
}

TEST(Text, Utf8IsStrict) {
  EXPECT_TRUE(is_utf8("a\u00e9\ud7ff中\U0010ffff"));
  for (const char* bytes : {"\x80", "\xc0\xaf", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf0\x8f\xbf\xbf",
                            "\xf4\x90\x80\x80", "\xe4\xb8"}) {
    EXPECT_FALSE(is_utf8(bytes)) << printable(bytes);
  }
  EXPECT_EQ(to_utf8("a\xff中"), "a\uFFFD中");
}

TEST(Text, FindsAnUnfinishedCharacter) {
  const std::string text = "a\U0001F600";
  const std::array<std::size_t, 6> expected{0, 0, 1, 2, 3, 0};
  for (std::size_t length = 0; length <= text.size(); ++length) {
    EXPECT_EQ(unfinished_utf8_length(text.substr(0, length)), expected.at(length));
  }
}

TEST(Text, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("中\n\x1b[2J\xff\u009b"), R"(中\n\x1b[2J\xff\xc2\x9b)");
  EXPECT_EQ(quote("a b"), "'a b'");
  EXPECT_EQ(quote(std::string(1000, 'x')), "'" + std::string(400, 'x') + "...'");
}

TEST(Text, AnyBytesBecomeValidText) {
  EXPECT_TRUE(rc::check([](const std::vector<char>& raw) {
    const std::string bytes(raw.begin(), raw.end());
    RC_ASSERT(is_utf8(to_utf8(bytes)));
    RC_ASSERT(is_utf8(printable(bytes)));
    for (const unsigned char byte : printable(bytes)) RC_ASSERT(byte >= ' ');
  }));
}

TEST(Text, Times) {
  EXPECT_EQ(format_time(1'709'210'096'007), "2024-02-29T12:34:56.007Z");
  EXPECT_EQ(format_time(-1), "1969-12-31T23:59:59.999Z");
  EXPECT_EQ(format_time(INT64_MAX), "9999-12-31T23:59:59.999Z");
}

TEST(Text, OnlyTheSecretEqualsTheSecret) {
  EXPECT_TRUE(equal_in_constant_time("secret", "secret"));
  for (const char* attempt : {"", "secre", "secreT", "secretsecret"}) {
    EXPECT_FALSE(equal_in_constant_time("secret", attempt)) << attempt;
  }
  EXPECT_FALSE(equal_in_constant_time("", ""));
}

TEST(Text, SuggestsOnlyWhatIsClose) {
  const std::array<std::string_view, 3> known{"create", "inspect", "run"};
  EXPECT_EQ(suggestion("craete", known), " (did you mean 'create'?)");
  EXPECT_EQ(suggestion("destroy", known), "");
  EXPECT_EQ(suggestion("rnu", known), " (did you mean 'run'?)");
  EXPECT_EQ(suggestion("rin", known), " (did you mean 'run'?)");
  EXPECT_EQ(suggestion("out", known), "");
}

}  // namespace
}  // namespace berth
