#include "api/e2b/connect_frames.hpp"

#include "base/text.hpp"

namespace berth::api::e2b {

void append_frame(std::string& bytes, FrameFlags flags, std::string_view json) {
  bytes += static_cast<char>(flags);
  for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(json.size() >> shift);
  bytes += json;
}

Result<std::optional<json::Value>> take_message(std::string& bytes, std::size_t max_size) {
  constexpr std::size_t head_size = 5;
  if (bytes.size() < head_size) return std::nullopt;
  if (bytes[0] != 0)
    return fail(Errc::unsupported, "compressed messages are not supported; send them plain");
  std::size_t size = 0;
  for (const unsigned char byte : bytes.substr(1, 4)) size = (size << 8U) | byte;
  if (size > max_size)
    return fail(Errc::too_large, "a message may be {} at most", human_size(max_size));
  if (bytes.size() < head_size + size) return std::nullopt;

  auto message = json::parse(std::string_view(bytes).substr(head_size, size));
  if (!message) return fail(Errc::invalid_request, "a message is {}", message.error().message);
  bytes.erase(0, head_size + size);
  return std::optional(std::move(*message));
}

}  // namespace berth::api::e2b
