#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "archive/entry.hpp"

struct archive;

namespace berth::archive {

// Part of a file's content. What no piece covers is a hole.
struct Piece {
  std::int64_t offset = 0;
  std::string_view bytes;  // Valid until the reader is next used.
};

enum class EndMarker : std::uint8_t { required, optional };

// Parses an uncompressed tar stream, in any of its dialects.
class Reader {
 public:
  // Gives nothing at the end of the stream.
  using Input = std::function<Result<std::string>()>;

  Reader(int input, EndMarker end_marker);
  Reader(Input input, EndMarker end_marker);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader();

  // Nothing at the end, by when the input is read to its own end. Paths are as the stream has them.
  Result<std::optional<Entry>> next_entry();

  // Nothing at the end of the current entry.
  Result<std::optional<Piece>> next_piece();

 private:
  bool start();
  ssize_t fill(const void** data);
  Result<> finish();
  [[nodiscard]] Failure not_a_tar() const;
  [[nodiscard]] Failure failure() const;

  std::function<Result<std::size_t>()> read_;  // Into `buffer_`.
  EndMarker end_marker_;
  ::archive* handle_;
  std::string buffer_;
  std::string magic_;  // The stream's first bytes.
  bool started_ = false;
  bool input_ended_ = false;
  std::optional<Error> input_error_;
};

}  // namespace berth::archive
