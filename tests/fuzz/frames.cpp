// All that arrives on a guest's connection, in either direction.
#include "fuzz.hpp"
#include "wire/codec.hpp"
#include "wire/frame.hpp"
#include "wire/line.hpp"
#include "wire/messages.hpp"
#include "wire/network.hpp"
#include "wire/websocket.hpp"

namespace berth::fuzz {
namespace {

using namespace wire;

template <typename Message>
void decode_as(std::string_view bytes) {
  const auto message = decode<Message>(bytes);
  if (!message) return;
  const std::string canonical = encode(*message);
  require(encode(decode<Message>(canonical).value()) == canonical);
}

template <typename... Messages>
void decode_as_each(std::string_view bytes) {
  (decode_as<Messages>(bytes), ...);
}

// Returns the frames written out again.
std::string read_frames(std::string_view input, std::size_t piece_size) {
  std::string whole;
  FrameReader reader(max_reply_message);
  while (!input.empty()) {
    const auto space = reader.space();
    const std::size_t count = input.copy(space.data(), std::min(space.size(), piece_size));
    input.remove_prefix(count);
    reader.commit(count);
    auto frame = reader.next();
    for (; frame && *frame; frame = reader.next()) {
      const auto& [type, request, message, data] = **frame;
      whole += frame_head(type, request, message, data.size()) + data;
    }
    if (!frame) break;
  }
  return whole;
}

void read_line(std::string_view input) {
  LineReader reader;
  reader.add(input);
  while (const auto event = reader.next()) require(input.contains(event->bytes));
}

void read_websocket(std::string_view input) {
  std::string data;
  std::string output;
  ignore(WebSocketReader().add(input, data, output));
  require(data.size() <= input.size() && input.contains(header_in(input, secret_header)));
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string command = encode(StartCommand{.id = "one", .argv = {"sh", "-c", "true"}});
  const std::string id(line_id_size, 'a');
  std::string line = line_opening(id);
  append_line_packets(line, id, "bytes");
  return {command,
          encode(CommandList{.commands = {{.id = "one", .outcome = Outcome{}}}}),
          frame_head(Type::start_command, 1, command, 4) + "data",
          line + line_closing(id),
          "\x82\x84maskdata\x89\x81maskp",
          "GET / HTTP/1.1\r\nX-Berth-Secret: secret\r\n\r\n"};
}

void feed(std::string_view input) {
  const std::string frames = read_frames(input, input.size());
  require(input.starts_with(frames) && read_frames(input, 13) == frames);
  decode_as_each<Error, Hello, Welcome, StartCommand, StartFileJob, StartTreeJob, Started, Output,
                 CommandList, Listing, Found, Updated, Arrivals, Answer, Dial>(input);
  read_line(input);
  read_websocket(input);
}

}  // namespace berth::fuzz
