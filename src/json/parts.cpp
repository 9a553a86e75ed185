#include "json/parts.hpp"

namespace berth::json {

const Value& at(const Value& value, Keys keys) {
  static const Value missing;
  const Value* part = &value;
  for (const std::string_view key : keys) {
    part = part->is_object() ? part->get_object().if_contains(key) : nullptr;
    if (part == nullptr) return missing;
  }
  return *part;
}

const Array& list_at(const Value& value, Keys keys) {
  static const Array missing;
  const Array* list = at(value, keys).if_array();
  return list != nullptr ? *list : missing;
}

std::string text_at(const Value& value, Keys keys) {
  const auto* text = at(value, keys).if_string();
  return text != nullptr ? std::string(*text) : "";
}

std::int64_t number_at(const Value& value, Keys keys) {
  const std::int64_t* number = at(value, keys).if_int64();
  return number != nullptr ? *number : 0;
}

bool flag_at(const Value& value, Keys keys) {
  const bool* flag = at(value, keys).if_bool();
  return flag != nullptr && *flag;
}

}  // namespace berth::json
