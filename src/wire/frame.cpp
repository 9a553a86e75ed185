#include "wire/frame.hpp"

#include <algorithm>
#include <cstring>

#include "base/text.hpp"

namespace berth::wire {
namespace {

struct [[gnu::packed]] Header {
  Type type;
  RequestId request;
  std::uint32_t message_size;
  std::uint32_t data_size;
};
static_assert(sizeof(Header) == frame_header_size);

}  // namespace

std::string frame_head(Type type, RequestId request, std::string_view message,
                       std::size_t data_size) {
  const Header header{type, request, static_cast<std::uint32_t>(message.size()),
                      static_cast<std::uint32_t>(data_size)};
  std::string head(reinterpret_cast<const char*>(&header), sizeof header);
  head += message;
  return head;
}

std::span<char> FrameReader::unfilled() {
  if (filled_ < frame_.message.size()) return std::span(frame_.message).subspan(filled_);
  return std::span(frame_.data).subspan(filled_ - frame_.message.size());
}

std::span<char> FrameReader::space() {
  if (in_frame_) return unfilled();
  std::memmove(staging_.data(), staging_.data() + staged_begin_, staged_end_ - staged_begin_);
  staged_end_ -= std::exchange(staged_begin_, 0);
  return std::span(staging_).subspan(staged_end_);
}

void FrameReader::commit(std::size_t count) {
  (in_frame_ ? filled_ : staged_end_) += count;
}

Result<> FrameReader::begin_frame() {
  Header header{};
  std::memcpy(&header, &staging_[staged_begin_], sizeof header);
  if (header.message_size > max_message_ || header.data_size > max_data) {
    return fail(Errc::protocol_error, "a frame was longer than the protocol allows");
  }
  staged_begin_ += sizeof header;
  in_frame_ = true;
  filled_ = 0;
  frame_ = {.type = header.type, .request = header.request};
  resize_unfilled(frame_.message, header.message_size);
  resize_unfilled(frame_.data, header.data_size);
  return {};
}

std::size_t FrameReader::missing_data() const {
  if (!in_frame_ || filled_ < frame_.message.size()) return 0;
  return frame_.message.size() + frame_.data.size() - filled_;
}

Frame FrameReader::take_unfinished() {
  frame_.data.resize(filled_ - frame_.message.size());
  in_frame_ = false;
  return std::move(frame_);
}

Result<std::optional<Frame>> FrameReader::next() {
  if (!in_frame_) {
    if (staged_end_ - staged_begin_ < frame_header_size) return std::nullopt;
    TRY(begin_frame());
  }
  for (auto gap = unfilled(); !gap.empty(); gap = unfilled()) {
    const std::size_t count = std::min(gap.size(), staged_end_ - staged_begin_);
    if (count == 0) return std::nullopt;
    std::memcpy(gap.data(), &staging_[staged_begin_], count);
    staged_begin_ += count;
    filled_ += count;
  }
  in_frame_ = false;
  return std::move(frame_);
}

}  // namespace berth::wire
