#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

// Fixed layouts, for formats that must give one value exactly one encoding. Numbers are
// little-endian, at their own width.
namespace berth::tree {

static_assert(std::endian::native == std::endian::little);

template <typename T>
concept Plain = std::has_unique_object_representations_v<T>;

void append(std::string& bytes, const Plain auto& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// The text's length as a `Length`, then the text.
template <typename Length>
void append_text(std::string& bytes, std::string_view text) {
  append(bytes, static_cast<Length>(text.size()));
  bytes += text;
}

// Safe on any input: past the end it gives zeros, and `failed` says so.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool has_more() const { return !failed_ && !rest_.empty(); }
  [[nodiscard]] bool finished() const { return !failed_ && rest_.empty(); }

  std::string_view take(std::size_t count) {
    failed_ = failed_ || count > rest_.size();
    if (failed_) return {};
    const auto taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <Plain T>
  T read() {
    T value{};  // NOLINT(*-enum-default-initialization): zero only where reading has failed.
    const auto bytes = take(sizeof value);
    if (!failed_) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  template <typename Length>
  std::string_view read_text() {
    return take(read<Length>());
  }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

}  // namespace berth::tree
