#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <ctime>

#include "base/format.hpp"

namespace berth {
namespace {

unsigned char byte_at(std::string_view bytes, std::size_t index) {
  return static_cast<unsigned char>(bytes[index]);
}

bool is_continuation(unsigned char byte) {
  return (byte & 0xC0) == 0x80;
}

std::size_t announced_length(unsigned char lead) {
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  if (lead < 0xE0) return 2;
  return lead < 0xF0 ? 3 : 4;
}

// The length of the first character, or 0 if it is not valid (RFC 3629, section 4).
std::size_t character_length(std::string_view bytes) {
  const unsigned char lead = byte_at(bytes, 0);
  const std::size_t length = announced_length(lead);
  if (length <= 1) return length;
  if (length > bytes.size()) return 0;
  for (std::size_t index = 1; index < length; ++index) {
    if (!is_continuation(byte_at(bytes, index))) return 0;
  }
  const unsigned char second = byte_at(bytes, 1);
  const bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool out_of_range = (lead == 0xED && second > 0x9F) || (lead == 0xF4 && second > 0x8F);
  return overlong || out_of_range ? 0 : length;
}

bool is_control(std::string_view character) {
  const unsigned char lead = byte_at(character, 0);
  return lead < 0x20 || lead == 0x7F || (lead == 0xC2 && byte_at(character, 1) < 0xA0);
}

char lowercase(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  for (std::size_t column = 0; column < row.size(); ++column) row[column] = column;
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const auto replaced = diagonal + (lowercase(letter) == lowercase(to[column - 1]) ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (;;) {
    const auto end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (const auto& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string_view without_bom(std::string_view text) {
  constexpr std::string_view bom = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(bom) ? bom.size() : 0);
}

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, lowercase, lowercase);
}

std::optional<std::chrono::milliseconds> parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 6> units{
      {{"ms", 1}, {"", 1e3}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}}};
  constexpr double longest_ms = 1e12;
  double count = 0;
  const auto [end, error] =
      std::from_chars(text.begin(), text.end(), count, std::chars_format::fixed);
  if (error != std::errc{}) return std::nullopt;
  for (const auto& [unit, unit_ms] : units) {
    const double total = count * unit_ms;
    if (trim({end, text.end()}) == unit && total >= 0 && total <= longest_ms) {
      return std::chrono::milliseconds(std::llround(total));
    }
  }
  return std::nullopt;
}

std::string human_size(std::uint64_t bytes) {
  if (bytes < 1024) return format("{} B", bytes);
  auto size = static_cast<double>(bytes) / 1024;
  for (const std::string_view unit : {"KiB", "MiB", "GiB"}) {
    if (size < 1024) return format("{:.1f} {}", size, unit);
    size /= 1024;
  }
  return format("{:.1f} TiB", size);
}

std::optional<std::uint64_t> parse_size(std::string_view text) {
  constexpr double largest = 1e18;
  double count = 0;
  const auto [end, error] =
      std::from_chars(text.begin(), text.end(), count, std::chars_format::fixed);
  if (error != std::errc{} || !(count >= 0)) return std::nullopt;
  const auto unit = trim({end, text.end()});
  const auto as_bytes = [&](double scale) -> std::optional<std::uint64_t> {
    if (count * scale > largest) return std::nullopt;
    return std::llround(count * scale);
  };
  if (unit.empty() || equal_ignoring_case(unit, "B")) return as_bytes(1);
  double binary = 1;
  double decimal = 1;
  for (const std::string letter : {"K", "M", "G", "T"}) {
    binary *= 1024;
    decimal *= 1000;
    if (equal_ignoring_case(unit, letter + "B")) return as_bytes(decimal);
    for (const char* ending : {"iB", "i", ""}) {
      if (equal_ignoring_case(unit, letter + ending)) return as_bytes(binary);
    }
  }
  return std::nullopt;
}

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t length = character_length(bytes);
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

std::string to_utf8(std::string_view bytes) {
  if (is_utf8(bytes)) return std::string(bytes);
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = character_length(bytes);
    text += length == 0 ? "\uFFFD" : bytes.substr(0, length);
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

std::size_t unfinished_utf8_length(std::string_view bytes) {
  for (std::size_t length = 1; length <= std::min<std::size_t>(3, bytes.size()); ++length) {
    const unsigned char byte = byte_at(bytes, bytes.size() - length);
    if (!is_continuation(byte)) return announced_length(byte) > length ? length : 0;
  }
  return 0;
}

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = character_length(bytes);
    const bool plain = length > 0 && !is_control(bytes);
    if (plain) {
      text += bytes.substr(0, length);
    } else {
      text += bytes[0] == '\n' ? "\\n" : format("\\x{:02x}", byte_at(bytes, 0));
    }
    bytes.remove_prefix(plain ? length : 1);
  }
  return text;
}

std::string quote(std::string_view bytes) {
  constexpr std::size_t longest = 400;
  const int error_number = errno;
  auto text =
      format("'{}{}'", printable(bytes.substr(0, longest)), bytes.size() > longest ? "..." : "");
  errno = error_number;
  return text;
}

std::string format_time(std::int64_t unix_ms) {
  using namespace std::chrono;
  constexpr std::int64_t end_of_year_9999 = 253'402'300'799'999;
  const sys_time<milliseconds> time{
      milliseconds(std::clamp<std::int64_t>(unix_ms, -62'135'596'800'000, end_of_year_9999))};
  const auto midnight = floor<days>(time);
  const year_month_day date(midnight);
  const hh_mm_ss clock(time - midnight);
  return berth::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", int{date.year()},
                       unsigned{date.month()}, unsigned{date.day()}, clock.hours().count(),
                       clock.minutes().count(), clock.seconds().count(),
                       clock.subseconds().count());
}

std::optional<std::int64_t> parse_time(std::string_view text) {
  const std::string whole(text);
  std::tm parts{};
  const char* rest = ::strptime(whole.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  std::string fraction;
  if (*rest == '.') {
    while (std::isdigit(static_cast<unsigned char>(*++rest)) != 0) fraction += *rest;
  }
  fraction.resize(3, '0');
  std::tm zone{};
  rest = ::strptime(rest, "%z", &zone);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  return ((::timegm(&parts) - zone.tm_gmtoff) * 1000) + *parse_number<int>(fraction);
}

std::string shell_word(std::string_view bytes) {
  std::string word = "'";
  for (const char byte : bytes) word += byte == '\'' ? R"('\'')" : std::string(1, byte);
  return word + "'";
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = lowercase(letter);
  return lower;
}

bool equal_in_constant_time(std::string_view secret, std::string_view attempt) {
  if (secret.empty()) return false;
  volatile std::size_t difference = secret.size() ^ attempt.size();
  for (std::size_t index = 0; index < attempt.size(); ++index) {
    difference = difference | (byte_at(secret, index % secret.size()) ^ byte_at(attempt, index));
  }
  return difference == 0;
}

std::string suggestion(std::string_view typed, std::span<const std::string_view> known) {
  constexpr std::size_t longest_name = 64;
  if (known.empty() || typed.size() > longest_name) return "";
  const auto distance = [&](std::string_view name) { return edit_distance(typed, name); };
  const std::string_view nearest = *std::ranges::min_element(known, {}, distance);
  // Two edits make another word of a short one, unless they only swap its letters.
  const bool forgiving = nearest.size() > 3 || std::ranges::is_permutation(typed, nearest);
  if (distance(nearest) > std::max<std::size_t>(forgiving ? 2 : 1, nearest.size() / 3)) return "";
  return format(" (did you mean '{}'?)", nearest);
}

}  // namespace berth
