#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "wire/messages.hpp"

namespace berth::guest {

// The newest bytes that a task wrote, with both streams in one sequence of offsets.
class OutputLog {
 public:
  // How often the stream may change within the log.
  static constexpr std::size_t max_runs = 8192;

  struct Slice {
    std::uint64_t offset = 0;
    std::uint64_t end = 0;
    std::vector<wire::Run> runs;
    std::array<std::string_view, 2> bytes;  // Valid until the log is next written.
  };

  // A log that holds keeps each byte until it is consumed; any other overwrites its oldest.
  OutputLog(std::size_t capacity, bool holds) : capacity_(capacity), holds_(holds) {}
  OutputLog(const OutputLog&) = delete;
  OutputLog& operator=(const OutputLog&) = delete;
  ~OutputLog();

  [[nodiscard]] std::uint64_t begin() const { return begin_; }
  [[nodiscard]] std::uint64_t end() const { return end_; }
  [[nodiscard]] bool full() const;

  // Where the next bytes go. Empty if the log is full, or there is no memory for it.
  std::span<char> space();
  void commit(wire::Stream stream, std::size_t count);

  // Up to `limit` bytes from `offset`, or from the oldest byte if that is later.
  [[nodiscard]] Slice read(std::uint64_t offset, std::size_t limit) const;

  void consume(std::uint64_t offset);
  void stop_holding() { holds_ = false; }

 private:
  struct Run {
    wire::Stream stream;
    std::uint64_t end;
  };

  void drop_before(std::uint64_t offset);

  std::size_t capacity_;
  bool holds_;
  char* ring_ = nullptr;
  std::uint64_t begin_ = 0;
  std::uint64_t consumed_ = 0;  // What lies before it stays for other readers, while there is room.
  std::uint64_t end_ = 0;
  std::deque<Run> runs_;
};

}  // namespace berth::guest
