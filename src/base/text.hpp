#pragma once

#include <charconv>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace berth {

std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);
std::string_view trim(std::string_view text);
std::string_view without_bom(std::string_view text);
bool equal_ignoring_case(std::string_view left, std::string_view right);

// Like resize, but new bytes are left as they are, for a read to fill.
inline void resize_unfilled(std::string& buffer, std::size_t size) {
  buffer.resize_and_overwrite(size, [size](char* /*data*/, std::size_t /*room*/) { return size; });
}

// The whole text as a number, or nothing.
template <typename Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

// The value that has this name, or nothing. `names` are in the order of the values, from 0.
template <typename Enum>
std::optional<Enum> parse_enum(std::span<const std::string_view> names, std::string_view name) {
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (names[index] == name) return static_cast<Enum>(index);
  }
  return std::nullopt;
}

// "500ms", "10s", "1.5m", "2h" or "1d"; a bare number is seconds.
std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);

// "812 B", "3.4 MiB"
std::string human_size(std::uint64_t bytes);

// "512", "64KiB", "1.5 GiB" or "2G"; "GB" and the like count in thousands.
std::optional<std::uint64_t> parse_size(std::string_view text);

bool is_utf8(std::string_view bytes);

// The bytes as text: U+FFFD stands for each byte that is not UTF-8.
std::string to_utf8(std::string_view bytes);

// How many bytes at the end begin a character without finishing it.
std::size_t unfinished_utf8_length(std::string_view bytes);

// Text that is safe to show on a terminal: control characters and stray bytes are escaped.
std::string printable(std::string_view bytes);

// The same in single quotes, and shortened if very long, for messages. Leaves errno alone.
std::string quote(std::string_view bytes);

// One word for a POSIX shell, whatever is in it.
std::string shell_word(std::string_view bytes);

std::string lower_case(std::string_view text);

// "2026-01-31T09:30:00.250Z"
std::string format_time(std::int64_t unix_ms);
// Any RFC 3339 time.
std::optional<std::int64_t> parse_time(std::string_view text);

// Takes the same time wherever the two differ.
bool equal_in_constant_time(std::string_view secret, std::string_view attempt);

// " (did you mean 'x'?)" if one of `known` is close to `typed`, else "".
std::string suggestion(std::string_view typed, std::span<const std::string_view> known);

}  // namespace berth
