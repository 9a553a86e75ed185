#include "json/json.hpp"

#include <cmath>

#include <boost/json/parser.hpp>
#include <boost/json/serialize.hpp>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::json {
namespace {

constexpr std::size_t max_values = 1'000'000;

const boost::json::string* find_string(const Object& object, std::string_view key) {
  const Value* value = object.if_contains(key);
  return value != nullptr ? value->if_string() : nullptr;
}

// Boost.JSON would write 1.5 as 1.5E0.
void append(std::string& text, const Value& value) {
  const auto separate = [&](char opening) {
    if (text.back() != opening) text += ',';
  };
  if (const Object* object = value.if_object()) {
    text += '{';
    for (const auto& [key, member] : *object) {
      separate('{');
      text += boost::json::serialize(key) + ':';
      append(text, member);
    }
    text += '}';
  } else if (const Array* array = value.if_array()) {
    text += '[';
    for (const Value& element : *array) {
      separate('[');
      append(text, element);
    }
    text += ']';
  } else if (value.is_double() && std::isfinite(value.get_double())) {
    text += format("{}", value.get_double());
  } else {
    text += boost::json::serialize(value);
  }
}

// A value of two bytes takes some fifty once it is parsed.
bool has_too_many_values(std::string_view text) {
  if (text.size() < max_values) return false;
  std::size_t values = 0;
  bool is_in_string = false;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char byte = text[index];
    if (byte == '\\') ++index;
    if (byte == '"') is_in_string = !is_in_string;
    if (!is_in_string && (byte == ',' || byte == '[' || byte == '{')) ++values;
  }
  return values > max_values;
}

}  // namespace

Result<Value> parse(std::string_view text) {
  if (has_too_many_values(text))
    return fail(Errc::too_large, "too large: JSON may have {} values at most", max_values);
  boost::json::parser parser;
  boost::json::error_code error;
  const std::size_t position = parser.write(text.data(), text.size(), error);
  if (error == boost::json::error::too_deep) {
    return fail(Errc::invalid_request, "too deep at byte {}: JSON may be nested {} deep at most",
                position, boost::json::parse_options{}.max_depth);
  }
  if (error) {
    return fail(Errc::invalid_request, "not valid JSON: {} at byte {}", error.message(), position);
  }
  return parser.release();
}

std::string serialize(const Value& value) {
  std::string text;
  append(text, value);
  return text;
}

Value from_bytes(std::string_view bytes) {
  if (is_utf8(bytes)) return boost::json::string(bytes);
  return Object{{"base64", to_base64(bytes)}};
}

std::optional<std::string> to_bytes(const Value& value) {
  if (const auto* text = value.if_string()) return std::string(*text);
  const Object* object = value.if_object();
  const auto* encoded = object != nullptr ? find_string(*object, "base64") : nullptr;
  if (encoded == nullptr || object->size() != 1) return std::nullopt;
  return from_base64(*encoded);
}

void set_text(Object& object, std::string_view key, std::string_view bytes) {
  if (is_utf8(bytes)) {
    object[key] = bytes;
    return;
  }
  object[key] = to_utf8(bytes);
  object[std::string(key) + "Base64"] = to_base64(bytes);
}

std::string exact_text(const Object& object, std::string_view key) {
  if (const auto* encoded = find_string(object, std::string(key) + "Base64")) {
    return from_base64(*encoded).value_or("");
  }
  const auto* text = find_string(object, key);
  return text != nullptr ? std::string(*text) : "";
}

}  // namespace berth::json
