#include "guest/output_log.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace berth::guest {
namespace {

using wire::Stream;

// Returns how much the log took.
std::size_t append(OutputLog& log, Stream stream, std::string_view bytes) {
  std::size_t taken = 0;
  while (taken < bytes.size() && !log.full()) {
    const auto space = log.space();
    const std::size_t count = bytes.copy(space.data(), space.size(), taken);
    log.commit(stream, count);
    taken += count;
  }
  return taken;
}

std::string bytes_of(const OutputLog::Slice& slice) {
  return std::string(slice.bytes[0]).append(slice.bytes[1]);
}

TEST(OutputLog, IsTheNewestBytesOfAllThatWasWritten) {
  EXPECT_TRUE(rc::check([](const std::vector<std::pair<bool, std::string>>& writes) {
    constexpr std::size_t capacity = 100;
    OutputLog log(capacity, false);
    std::string all;
    std::vector<Stream> streams;
    for (const auto& [is_error, bytes] : writes) {
      const Stream stream = is_error ? Stream::err : Stream::out;
      RC_ASSERT(append(log, stream, bytes) == bytes.size());
      all += bytes;
      streams.resize(all.size(), stream);
    }
    const auto offset = *rc::gen::inRange<std::size_t>(0, all.size() + 1);
    const auto limit = *rc::gen::inRange<std::size_t>(1, 2 * capacity);
    const auto slice = log.read(offset, limit);
    RC_ASSERT(slice.offset == std::max(offset, all.size() - std::min(all.size(), capacity)));
    RC_ASSERT(bytes_of(slice) == all.substr(slice.offset, limit));
    std::size_t position = slice.offset;
    for (const wire::Run& run : slice.runs) {
      for (std::size_t count = 0; count < run.size; ++count)
        RC_ASSERT(streams[position++] == run.stream);
    }
    RC_ASSERT(position == slice.end);
  }));
}

TEST(OutputLog, HoldsEachByteUntilItIsConsumed) {
  OutputLog log(4, true);
  EXPECT_EQ(append(log, Stream::out, "abcdef"), 4U);
  log.consume(1);
  EXPECT_EQ(append(log, Stream::out, "ef"), 1U);
  EXPECT_EQ(bytes_of(log.read(1, 10)), "bcde");
  log.stop_holding();
  EXPECT_EQ(append(log, Stream::out, "fg"), 2U);
  EXPECT_EQ(bytes_of(log.read(1, 10)), "defg");
}

TEST(OutputLog, KeepsWhatWasConsumedForOtherReadersWhileThereIsRoom) {
  OutputLog log(4, true);
  append(log, Stream::out, "abc");
  log.consume(3);
  EXPECT_EQ(bytes_of(log.read(0, 10)), "abc");
  EXPECT_EQ(append(log, Stream::out, "defgh"), 4U);
  EXPECT_EQ(bytes_of(log.read(0, 10)), "defg");
}

TEST(OutputLog, BoundsHowOftenTheStreamChanges) {
  OutputLog holding(mib, true);
  OutputLog overwriting(mib, false);
  for (std::size_t count = 0; count < OutputLog::max_runs + 10; ++count) {
    for (OutputLog* log : {&holding, &overwriting})
      append(*log, count % 2 == 0 ? Stream::out : Stream::err, "x");
  }
  EXPECT_EQ(holding.end(), OutputLog::max_runs);
  EXPECT_EQ(overwriting.begin(), 10U);
}

}  // namespace
}  // namespace berth::guest
