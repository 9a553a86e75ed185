#include "guest/output_log.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace berth::guest {

OutputLog::~OutputLog() {
  if (ring_ != nullptr) ::munmap(ring_, capacity_);
}

bool OutputLog::full() const {
  return holds_ && (end_ - consumed_ == capacity_ ||
                    (runs_.size() == max_runs && runs_.front().end > consumed_));
}

std::span<char> OutputLog::space() {
  if (full()) return {};
  if (ring_ == nullptr) {
    // Mapped, so that only the pages in use cost memory, and none of them slows a fork.
    void* pages =
        ::mmap(nullptr, capacity_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return {};
    ::madvise(pages, capacity_, MADV_DONTFORK);
    ring_ = static_cast<char*>(pages);
  }
  const std::size_t position = end_ % capacity_;
  const std::size_t free = holds_ ? capacity_ - (end_ - consumed_) : capacity_;
  return {ring_ + position, std::min(free, capacity_ - position)};
}

void OutputLog::commit(wire::Stream stream, std::size_t count) {
  end_ += count;
  if (runs_.empty() || runs_.back().stream != stream) runs_.push_back({stream, end_});
  runs_.back().end = end_;
  if (end_ - begin_ > capacity_) drop_before(end_ - capacity_);
  if (runs_.size() > max_runs) drop_before(runs_.front().end);
}

OutputLog::Slice OutputLog::read(std::uint64_t offset, std::size_t limit) const {
  Slice slice{.offset = std::clamp(offset, begin_, end_)};
  const std::size_t size = std::min<std::uint64_t>(limit, end_ - slice.offset);
  slice.end = slice.offset + size;
  if (size == 0) return slice;

  auto run = std::ranges::upper_bound(runs_, slice.offset, {}, &Run::end);
  for (std::uint64_t from = slice.offset; from < slice.end; ++run) {
    const std::uint64_t to = std::min(run->end, slice.end);
    slice.runs.push_back({run->stream, static_cast<std::uint32_t>(to - from)});
    from = to;
  }
  const std::size_t position = slice.offset % capacity_;
  const std::size_t before_wrap = std::min(size, capacity_ - position);
  slice.bytes = {{{ring_ + position, before_wrap}, {ring_, size - before_wrap}}};
  return slice;
}

void OutputLog::consume(std::uint64_t offset) {
  consumed_ = std::clamp(offset, consumed_, end_);
}

void OutputLog::drop_before(std::uint64_t offset) {
  begin_ = std::max(begin_, offset);
  while (!runs_.empty() && runs_.front().end <= begin_) runs_.pop_front();
}

}  // namespace berth::guest
