#include "broker/head_and_tail.hpp"

#include "base/text.hpp"

namespace berth::broker {

void HeadAndTail::append(std::string_view bytes) {
  total_ += bytes.size();
  const auto for_head = bytes.substr(0, head_limit_ - head_.size());
  head_ += for_head;
  tail_ += bytes.substr(for_head.size());
  if (tail_.size() > 2 * tail_limit_) tail_.erase(0, tail_.size() - tail_limit_);
}

std::string HeadAndTail::kept() const {
  if (!truncated()) return head_ + tail_;
  std::string_view tail = tail_;
  tail.remove_prefix(tail.size() - tail_limit_);
  for (int count = 0; count < 3 && !tail.empty() && (tail[0] & 0xC0) == 0x80; ++count) {
    tail.remove_prefix(1);
  }
  return head_.substr(0, head_size()).append(tail);
}

std::size_t HeadAndTail::head_size() const {
  return head_.size() - unfinished_utf8_length(head_);
}

}  // namespace berth::broker
