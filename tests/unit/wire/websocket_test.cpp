#include "wire/websocket.hpp"

#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/encoding.hpp"

namespace berth::wire {
namespace {

constexpr char binary = '\x82';
constexpr char ping = '\x89';

// As a client sends it.
std::string masked(char first, std::string_view payload) {
  constexpr std::string_view mask = "\x37\xfa\x21\x3d";
  std::string frame;
  append_websocket_message(frame, payload);
  frame = payload.empty() ? std::string(2, '\0') : frame.substr(0, frame.size() - payload.size());
  frame[0] = first;
  frame[1] = static_cast<char>(frame[1] | 0x80);
  frame += mask;
  for (std::size_t index = 0; index < payload.size(); ++index)
    frame += static_cast<char>(payload[index] ^ mask[index % mask.size()]);
  return frame;
}

TEST(WebSocket, AcceptsTheKeyOfTheRfcAsItShows) {
  EXPECT_TRUE(websocket_acceptance("dGhlIHNhbXBsZSBub25jZQ==")
                  .contains("Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
}

TEST(WebSocket, FindsAHeaderInAnyCase) {
  constexpr std::string_view head = "GET / HTTP/1.1\r\nx-berth-secret:  a:b \r\nHost: h\r\n\r\n";
  EXPECT_EQ(header_in(head, secret_header), "a:b");
  EXPECT_EQ(header_in(head, "Berth-Secret"), "");
}

TEST(WebSocket, GivesEachSizeItsShortestForm) {
  for (const auto& [size, head] : {std::pair{125, "827d"},
                                   {126, "827e007e"},
                                   {65'535, "827effff"},
                                   {65'536, "827f0000000000010000"}}) {
    std::string frame;
    append_websocket_message(frame, std::string(size, 'x'));
    EXPECT_EQ(to_hex(frame.substr(0, frame.size() - size)), head);
  }
}

TEST(WebSocket, ReadsTheSameBytesHoweverTheyAreCutAndAnswersPings) {
  EXPECT_TRUE(rc::check([] {
    std::string line;
    std::string sent;
    std::string pongs;
    for (const auto size : *rc::gen::container<std::vector<int>>(
             6, rc::gen::element(0, 1, 5, 125, 126, 65'535, 65'536))) {
      std::string payload(size, '\0');
      for (int index = 0; index < size; ++index) payload[index] = static_cast<char>(index * 7);
      line += masked(*rc::gen::element(binary, '\x02', '\x00', '\x80'), payload);
      line += masked(ping, "hi");
      sent += payload;
      pongs += "\x8a\x02hi";
    }
    WebSocketReader reader;
    std::string data;
    std::string output;
    const auto step = *rc::gen::element<std::size_t>(3, 7, 1000, 100'000);
    for (std::size_t start = 0; start < line.size(); start += step)
      RC_ASSERT(reader.add(std::string_view(line).substr(start, step), data, output).has_value());
    RC_ASSERT(data == sent);
    RC_ASSERT(output == pongs);
  }));
}

TEST(WebSocket, EndsAtACloseAndAtWhatAClientMustNotSend) {
  const auto reads = [](const std::string& frame) {
    std::string data;
    std::string output;
    return WebSocketReader().add(frame, data, output).has_value();
  };
  EXPECT_TRUE(reads(masked(binary, "data")));
  EXPECT_FALSE(reads(masked('\x88', "")));
  EXPECT_FALSE(reads(masked('\x81', "text")));
  EXPECT_FALSE(reads(masked('\xc2', "compressed")));
  EXPECT_FALSE(reads(masked(ping, std::string(126, 'x'))));
  EXPECT_FALSE(reads("\x82\x08unmasked"));
}

}  // namespace
}  // namespace berth::wire
