#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <boost/pfr/core.hpp>

#include "base/error.hpp"

// Plain structs as bytes:
//
//   number, enum, bool   little-endian, at its own width
//   string               u32 length, then the bytes
//   vector               u32 count, then the elements
//   optional             u8 0, or u8 1 and the value
//   struct               u32 length, then the fields in the order declared
//
// A struct may gain fields at its end, and in no other way: a decoder skips those it does not know
// and leaves those that are missing at their defaults. That lets two versions talk.
namespace berth::wire {

static_assert(std::endian::native == std::endian::little);

namespace detail {

template <typename T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;

template <typename T>
concept Record = std::is_class_v<T> && std::is_aggregate_v<T>;

class Encoder {
 public:
  void put(Scalar auto value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void put(const std::string& text) {
    put(static_cast<std::uint32_t>(text.size()));
    bytes_ += text;
  }

  template <typename T>
  void put(const std::vector<T>& elements) {
    put(static_cast<std::uint32_t>(elements.size()));
    for (const T& element : elements) put(element);
  }

  template <typename T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  void put(const Record auto& record) {
    const std::size_t start = bytes_.size();
    put(std::uint32_t{});
    boost::pfr::for_each_field(record, [this](const auto& field) { this->put(field); });
    const auto length = static_cast<std::uint32_t>(bytes_.size() - start - sizeof(std::uint32_t));
    std::memcpy(&bytes_[start], &length, sizeof length);
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

class Decoder {
 public:
  Decoder(std::string_view bytes, std::size_t max_elements)
      : rest_(bytes), elements_left_(max_elements) {}

  [[nodiscard]] bool succeeded() const { return !failed_ && rest_.empty(); }

  void get(Scalar auto& value) {
    const auto bytes = take(sizeof value);
    if (!failed_) std::memcpy(&value, bytes.data(), sizeof value);
  }

  void get(bool& value) { value = read<std::uint8_t>() != 0; }
  void get(std::string& text) { text = take(read<std::uint32_t>()); }

  template <typename T>
  void get(std::vector<T>& elements) {
    const auto count = read<std::uint32_t>();
    failed_ = failed_ || count > elements_left_;
    if (!failed_) elements_left_ -= count;
    while (!failed_ && elements.size() < count) get(elements.emplace_back());
  }

  template <typename T>
  void get(std::optional<T>& value) {
    if (read<bool>()) get(value.emplace());
  }

  void get(Record auto& record) {
    const auto fields = take(read<std::uint32_t>());
    const auto after = std::exchange(rest_, fields);
    boost::pfr::for_each_field(record, [this](auto& field) {
      if (!rest_.empty()) this->get(field);
    });
    rest_ = after;
  }

 private:
  template <typename T>
  T read() {
    T value{};
    get(value);
    return value;
  }

  std::string_view take(std::size_t count) {
    failed_ = failed_ || count > rest_.size();
    if (failed_) return {};
    const auto taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string_view rest_;
  std::size_t elements_left_;
  bool failed_ = false;
};

}  // namespace detail

template <typename T>
std::string encode(const T& value) {
  detail::Encoder encoder;
  encoder.put(value);
  return encoder.take();
}

// Safe on any input. `max_elements`, over all vectors, bounds the memory that it can ask for. An
// enum may come back with a value that has no name.
template <typename T>
Result<T> decode(std::string_view bytes, std::size_t max_elements = 16'384) {
  T value{};
  detail::Decoder decoder(bytes, max_elements);
  decoder.get(value);
  if (!decoder.succeeded()) return fail(Errc::protocol_error, "a message was malformed");
  return value;
}

}  // namespace berth::wire
