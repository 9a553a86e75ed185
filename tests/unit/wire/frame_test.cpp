#include "wire/frame.hpp"

#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/encoding.hpp"
#include "support/results.hpp"

namespace berth::wire {
namespace {

using test::fails;
using test::must;

Result<std::vector<Frame>> read_frames(std::string_view stream, std::size_t step,
                                       std::size_t max_message) {
  FrameReader reader(max_message);
  std::vector<Frame> frames;
  while (!stream.empty()) {
    const auto space = reader.space();
    const std::size_t count = stream.copy(space.data(), std::min(space.size(), step));
    stream.remove_prefix(count);
    reader.commit(count);
    while (auto frame = TRY(reader.next())) frames.push_back(std::move(*frame));
  }
  return frames;
}

TEST(Frames, KeepTheLayoutOfVersionOne) {
  EXPECT_EQ(to_hex(frame_head(Type::write, 2, "m", 3)),
            "06"
            "0200000000000000"
            "01000000"
            "03000000"
            "6d");
}

TEST(Frames, SurviveBeingCutAnywhere) {
  EXPECT_TRUE(rc::check([](const std::vector<std::pair<std::string, std::string>>& parts) {
    const std::string padding(*rc::gen::inRange<std::size_t>(0, 5000), 'x');
    std::string stream;
    for (const auto& [message, data] : parts) {
      stream += frame_head(Type::read, stream.size(), message, data.size() + padding.size());
      stream += data + padding;
    }
    const auto frames = must(read_frames(stream, *rc::gen::inRange<std::size_t>(1, 9000), mib));
    RC_ASSERT(frames.size() == parts.size());
    for (std::size_t index = 0; index < parts.size(); ++index) {
      RC_ASSERT(frames[index].message == parts[index].first);
      RC_ASSERT(frames[index].data == parts[index].second + padding);
    }
  }));
}

TEST(Frames, PastTheLimitAreRefusedFromTheHeaderAlone) {
  EXPECT_EQ(must(read_frames(frame_head(Type::read, 1, "abcd", 0), kib, 4)).size(), 1U);
  EXPECT_TRUE(
      fails(read_frames(frame_head(Type::read, 1, "abcde", 0), kib, 4), Errc::protocol_error));
  EXPECT_TRUE(must(read_frames(frame_head(Type::read, 1, "", max_data), kib, 4)).empty());
  EXPECT_TRUE(fails(read_frames(frame_head(Type::read, 1, "", max_data + 1), kib, 4),
                    Errc::protocol_error));
}

}  // namespace
}  // namespace berth::wire
