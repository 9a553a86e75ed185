#include "wire/codec.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/encoding.hpp"
#include "support/results.hpp"
#include "wire/messages.hpp"

namespace berth::wire {
namespace {

using test::fails;
using test::must;

struct Older {
  std::string name;
};

struct Newer {
  std::string name;
  std::uint32_t added = 7;
};

template <typename Inner>
struct Outer {
  Inner inner;
  std::uint8_t after = 0;
};

// A running guest keeps the layout that it was built with. If one of these changes, so has that.
TEST(Codec, KeepsTheLayoutOfVersionOne) {
  EXPECT_EQ(to_hex(encode(Hello{.secret = "s", .session = "x"})),
            "0e000000"
            "01000000"
            "0100000073"
            "0100000078");
  EXPECT_EQ(to_hex(encode(StartCommand{.id = "i",
                                       .argv = {"a"},
                                       .script = "s",
                                       .env = {"e"},
                                       .cwd = "c",
                                       .make_cwd = true,
                                       .user = "u",
                                       .terminal = TerminalSize{1, 2},
                                       .timeout_ms = 3,
                                       .awaited = true,
                                       .fingerprint = "f"})),
            "4d000000"
            "0100000069"
            "010000000100000061"
            "010100000073"
            "010000000100000065"
            "0100000063"
            "01"
            "0100000075"
            "00"
            "010400000001000200"
            "0300000000000000"
            "01"
            "0100000066"
            "00"
            "00000000"
            "00000000"
            "00000000");
  EXPECT_EQ(to_hex(encode(Output{.offset = 1,
                                 .runs = {{Stream::err, 2}},
                                 .outcome = Outcome{Reason::out_of_memory, 137, 9, 4}})),
            "26000000"
            "0100000000000000"
            "01000000"
            "050000000202000000"
            "01"
            "0c000000"
            "038909"
            "0400000000000000"
            "00");
}

TEST(Codec, SkipsFieldsThatItDoesNotKnow) {
  const auto decoded = must(decode<Outer<Older>>(encode(Outer<Newer>{{"a", 1}, 2})));
  EXPECT_EQ(decoded.inner.name, "a");
  EXPECT_EQ(decoded.after, 2);
}

TEST(Codec, LeavesMissingFieldsAtTheirDefaults) {
  const auto decoded = must(decode<Outer<Newer>>(encode(Outer<Older>{{"a"}, 2})));
  EXPECT_EQ(decoded.inner.added, 7U);
  EXPECT_EQ(decoded.after, 2);
}

TEST(Codec, BoundsTheElementsThatAMessageCanAskFor) {
  const std::string bytes = encode(std::vector<Done>(10));
  EXPECT_EQ(must(decode<std::vector<Done>>(bytes, 10)).size(), 10U);
  EXPECT_TRUE(fails(decode<std::vector<Done>>(bytes, 9), Errc::protocol_error));
  EXPECT_TRUE(fails(decode<std::vector<Done>>("\xff\xff\xff\xff"), Errc::protocol_error));
}

TEST(Codec, RoundTripsAndRefusesEveryShorterForm) {
  EXPECT_TRUE(rc::check([](const std::vector<std::string>& argv, const std::string& cwd,
                           std::uint64_t timeout) {
    const std::string bytes = encode(StartCommand{.argv = argv, .cwd = cwd, .timeout_ms = timeout});
    const auto decoded = must(decode<StartCommand>(bytes));
    RC_ASSERT(decoded.argv == argv && decoded.cwd == cwd && decoded.timeout_ms == timeout);
    RC_ASSERT(
        !decode<StartCommand>(bytes.substr(0, *rc::gen::inRange<std::size_t>(0, bytes.size()))));
  }));
}

TEST(Codec, ADamagedMessageIsRefusedOrDecodesToAValidOne) {
  EXPECT_TRUE(rc::check([](char byte) {
    std::string bytes = encode(Listing{{{.name = "a", .target = "b"}, {.name = "c"}}, true});
    bytes[*rc::gen::inRange<std::size_t>(0, bytes.size())] = byte;
    const auto decoded = decode<Listing>(bytes);
    if (decoded) RC_ASSERT(decode<Listing>(encode(*decoded)).has_value());
  }));
}

}  // namespace
}  // namespace berth::wire
