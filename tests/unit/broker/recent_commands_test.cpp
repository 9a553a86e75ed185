#include "broker/recent_commands.hpp"

#include <gtest/gtest.h>

namespace berth::broker {
namespace {

TEST(RecentCommands, KeepsTheEndOfTheOutputHoweverItComes) {
  std::string output;
  for (int line = 0; line < 3000; ++line) output += std::to_string(line) + "\n";
  for (const std::size_t piece : {1UZ, 1000UZ, RecentCommands::max_tail_bytes, output.size()}) {
    RecentCommands::Entry entry;
    for (std::size_t start = 0; start < output.size(); start += piece)
      entry.append(std::string_view(output).substr(start, piece));
    EXPECT_EQ(entry.tail, output.substr(output.size() - RecentCommands::max_tail_bytes)) << piece;
    EXPECT_EQ(entry.output_bytes, output.size());
  }
}

TEST(RecentCommands, OneThatIsStillAwaitedOutlastsNewerOnes) {
  RecentCommands commands;
  auto slow = commands.add("slow", "make", 0);
  for (int count = 0; count < 100; ++count) commands.add(std::to_string(count), "true", 0);
  ASSERT_EQ(commands.entries().size(), RecentCommands::max_count);
  EXPECT_EQ(commands.entries().front()->id, "slow");
  EXPECT_EQ(commands.entries().back()->id, "99");

  slow.reset();
  commands.add("last", "true", 0);
  EXPECT_NE(commands.entries().front()->id, "slow");
}

}  // namespace
}  // namespace berth::broker
