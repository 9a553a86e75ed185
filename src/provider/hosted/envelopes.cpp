#include "provider/hosted/envelopes.hpp"

namespace berth::provider::hosted {
namespace {

constexpr std::size_t head_size = 5;

}  // namespace

std::string envelope(std::string_view message) {
  std::string bytes(1, '\0');
  for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(message.size() >> shift);
  return bytes.append(message);
}

std::vector<std::string_view> open_envelopes(std::string_view stream) {
  std::vector<std::string_view> messages;
  while (stream.size() >= head_size) {
    std::size_t size = 0;
    for (const char byte : stream.substr(1, 4))
      size = (size << 8) | static_cast<unsigned char>(byte);
    if (stream.size() - head_size < size) break;
    messages.push_back(stream.substr(head_size, size));
    stream.remove_prefix(head_size + size);
  }
  return messages;
}

}  // namespace berth::provider::hosted
