#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "archive/entry.hpp"

struct archive;

namespace berth::archive {

// Writes a pax stream whose names are raw bytes.
class Writer {
 public:
  using Output = std::function<Result<>(std::string_view)>;
  // A fraction of a second needs an extended header, a kilobyte more for every entry.
  enum class Times : std::uint8_t { whole_seconds, exact };

  Writer(Output output, Times times);
  explicit Writer(int output);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  // Writes nothing more, so that a stream that was not finished does not look whole.
  ~Writer();

  Result<> start();

  // After a file's entry must come exactly as much content as its size says.
  Result<> add_entry(const Entry& entry);
  Result<> add_content(std::string_view bytes);

  Result<> finish();

 private:
  ssize_t flush(std::string_view bytes);
  [[nodiscard]] Result<> outcome(long status) const;

  Output output_;
  Times times_;
  ::archive* handle_;
  bool abandoned_ = false;
  std::optional<Error> output_error_;
};

}  // namespace berth::archive
