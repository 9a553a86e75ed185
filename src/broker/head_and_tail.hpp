#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace berth::broker {

// Keeps the two ends of a stream of any length.
class HeadAndTail {
 public:
  explicit HeadAndTail(std::size_t limit)
      : head_limit_(limit / 2), tail_limit_(limit - head_limit_) {}

  void append(std::string_view bytes);

  [[nodiscard]] std::uint64_t total() const { return total_; }
  [[nodiscard]] bool truncated() const { return total_ > head_limit_ + tail_limit_; }

  // The head and then the tail, without the pieces of any character that the cut went through.
  [[nodiscard]] std::string kept() const;

  // How much of that is the head, if the stream is truncated.
  [[nodiscard]] std::size_t head_size() const;

 private:
  std::size_t head_limit_;
  std::size_t tail_limit_;
  std::string head_;
  std::string tail_;  // May hold up to twice its limit, so that trimming it is rare.
  std::uint64_t total_ = 0;
};

}  // namespace berth::broker
