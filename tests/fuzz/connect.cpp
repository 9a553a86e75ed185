#include "api/e2b/connect_frames.hpp"
#include "fuzz.hpp"

namespace berth::fuzz {
namespace {

// The messages up to the first error, if the input comes in pieces of this size.
std::vector<std::string> messages_in(std::string_view input, std::size_t piece_size) {
  std::vector<std::string> messages;
  std::string received;
  for (std::size_t start = 0; start < input.size(); start += piece_size) {
    received += input.substr(start, piece_size);
    for (;;) {
      const auto message = api::e2b::take_message(received, 1000);
      if (!message) return messages;
      if (!*message) break;
      messages.push_back(json::serialize(**message));
    }
  }
  return messages;
}

}  // namespace

std::vector<std::string> seeds() {
  std::string stream;
  for (const char* json : {R"({"process": {"cmd": "sh", "args": ["-c", "\u00e9"]}})", "[1e3]"})
    api::e2b::append_frame(stream, api::e2b::FrameFlags::none, json);
  return {stream};
}

void feed(std::string_view input) {
  require(messages_in(input, 7) == messages_in(input, input.size()));
}

}  // namespace berth::fuzz
