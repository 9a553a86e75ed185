#include "wire/line.hpp"

#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck.h>

namespace berth::wire {
namespace {

std::string old_id() {
  return std::string(line_id_size, 'o');
}
std::string new_id() {
  return std::string(line_id_size, 'n');
}

struct Connection {
  std::string id;
  std::string data;
  bool is_closed = false;

  bool operator==(const Connection&) const = default;
};

std::vector<Connection> connections_on(std::string_view line, std::size_t step,
                                       std::string_view only_id = "") {
  LineReader reader(only_id);
  std::vector<Connection> connections;
  for (std::size_t start = 0; start < line.size(); start += step) {
    reader.add(line.substr(start, step));
    while (const auto event = reader.next()) {
      using enum LineReader::Event::Kind;
      if (event->kind == opened) connections.push_back({std::string(event->bytes)});
      if (event->kind == data) connections.back().data += event->bytes;
      if (event->kind == closed) connections.back().is_closed = true;
    }
  }
  return connections;
}

std::string carrying(const std::string& id, std::string_view data) {
  std::string line = line_opening(id);
  append_line_packets(line, id, data);
  return line;
}

TEST(Line, CarriesAnyBytesHoweverItIsCut) {
  const std::string data = line_opening(old_id()) + std::string(2 * max_line_packet, 'x');
  const std::string line = "noise" + carrying(new_id(), data) + line_closing(new_id());
  for (const std::size_t step : {1, 7, 4096, 1'000'000}) {
    EXPECT_EQ(connections_on(line, step), (std::vector<Connection>{{new_id(), data, true}}));
  }
}

TEST(Line, OpensAfterAConnectionThatWasCutAnywhere) {
  const std::string old_line = carrying(old_id(), std::string(max_line_packet, 'x'));
  for (std::size_t cut = 0; cut <= old_line.size(); cut += cut % max_line_packet < 100 ? 1 : 1283) {
    const std::string line = old_line.substr(0, cut) + line_padding() + carrying(new_id(), "hello");
    EXPECT_EQ(connections_on(line, 4096).back(), (Connection{new_id(), "hello"})) << cut;
  }
}

TEST(Line, NeverDeliversBytesThatFellIntoAConnection) {
  EXPECT_TRUE(rc::check([] {
    std::string line = carrying(new_id(), "first");
    append_line_packets(line, new_id(), "second");
    const auto place = *rc::gen::inRange(line_opening(new_id()).size(), line.size());
    const auto stray =
        *rc::gen::nonEmpty(rc::gen::container<std::string>(rc::gen::element('s', '\0', '\1')));
    const auto connections = connections_on(line.insert(place, stray) + line_padding(), 4096);
    RC_ASSERT(connections.size() == 1U);
    RC_ASSERT(connections[0].data.empty() || connections[0].data == "first");
  }));
}

TEST(Line, PassesOverOtherConnectionsIfAsked) {
  const std::string line = carrying(old_id(), "theirs") + carrying(new_id(), "ours");
  EXPECT_EQ(connections_on(line, 3, new_id()), (std::vector<Connection>{{new_id(), "ours"}}));
  EXPECT_EQ(connections_on(line, 3).size(), 2U);
}

}  // namespace
}  // namespace berth::wire
