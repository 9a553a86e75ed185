#include "profile/fields.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace berth {

Fields::Fields(const json::Value& value, std::string path)
    : object_(value.if_object()), path_(std::move(path)) {
  if (object_ != nullptr) return;
  const std::string what = path_.empty() ? "the body" : quote(path_.substr(0, path_.size() - 1));
  error_ = fail(Errc::invalid_request, "{} must be a JSON object", what).error();
}

const json::Value* Fields::value(std::string_view key) {
  known_.push_back(key);
  const json::Value* found = object_ != nullptr ? object_->if_contains(key) : nullptr;
  return found != nullptr && !found->is_null() ? found : nullptr;
}

void Fields::reject(std::string_view key, std::string_view expected) {
  if (!error_)
    error_ = fail(Errc::invalid_request, "'{}{}' must be {}", path_, key, expected).error();
}

std::optional<std::string> Fields::text(std::string_view key) {
  const json::Value* found = value(key);
  if (found != nullptr && found->is_string()) return std::string(found->get_string());
  if (found != nullptr) reject(key, "a string");
  return std::nullopt;
}

std::optional<std::string> Fields::bytes(std::string_view key) {
  const json::Value* found = value(key);
  if (found == nullptr) return std::nullopt;
  auto decoded = json::to_bytes(*found);
  if (!decoded) reject(key, R"(a string, or {"base64": "..."})");
  return decoded;
}

std::optional<bool> Fields::boolean(std::string_view key) {
  const json::Value* found = value(key);
  if (found != nullptr && found->is_bool()) return found->get_bool();
  if (found != nullptr) reject(key, "true or false");
  return std::nullopt;
}

std::optional<double> Fields::number(std::string_view key) {
  const json::Value* found = value(key);
  if (found != nullptr && found->is_number()) return found->to_number<double>();
  if (found != nullptr) reject(key, "a number");
  return std::nullopt;
}

std::optional<std::int64_t> Fields::integer(std::string_view key) {
  constexpr double largest_exact = 0x1p53;
  const auto found = number(key);
  if (!found) return std::nullopt;
  if (*found == std::trunc(*found) && std::abs(*found) <= largest_exact) {
    return static_cast<std::int64_t>(*found);
  }
  reject(key, "a whole number, below 2^53");
  return std::nullopt;
}

std::optional<std::int64_t> Fields::integer(std::string_view key, std::int64_t least,
                                            std::int64_t most) {
  const auto found = integer(key);
  if (!found || (*found >= least && *found <= most)) return found;
  reject(key, format("from {} to {}", least, most));
  return std::nullopt;
}

std::vector<std::string> Fields::list_of_bytes(std::string_view key) {
  std::vector<std::string> list;
  const json::Value* found = value(key);
  if (found == nullptr) return list;
  if (const json::Array* array = found->if_array()) {
    for (const json::Value& element : *array) {
      if (auto decoded = json::to_bytes(element)) list.push_back(std::move(*decoded));
    }
    if (!list.empty() && list.size() == array->size()) return list;
  }
  reject(key, "a list of one or more strings");
  return {};
}

std::vector<std::string> Fields::list_of_text(std::string_view key) {
  std::vector<std::string> list;
  const json::Value* found = value(key);
  if (found == nullptr) return list;
  if (const json::Array* array = found->if_array()) {
    for (const json::Value& element : *array) {
      if (element.is_string()) list.emplace_back(element.get_string());
    }
    if (list.size() == array->size()) return list;
  }
  reject(key, "a list of strings");
  return {};
}

StringMap Fields::map_of_bytes(std::string_view key) {
  StringMap map;
  const json::Value* found = value(key);
  if (found == nullptr) return map;
  if (const json::Object* object = found->if_object()) {
    for (const auto& [name, element] : *object) {
      if (auto decoded = json::to_bytes(element)) map.emplace(name, std::move(*decoded));
    }
    if (map.size() == object->size()) return map;
  }
  reject(key, "an object whose values are strings");
  return {};
}

StringMap Fields::map_of_text(std::string_view key) {
  StringMap map = map_of_bytes(key);
  if (std::ranges::all_of(map, is_utf8, &StringMap::value_type::second)) return map;
  reject(key, "an object whose values are text");
  return {};
}

Result<> Fields::check() const {
  return error_ ? Failure(*error_) : Result<>{};
}

Result<> Fields::finish() {
  TRY(check());
  for (const auto& member : *object_) {
    const std::string_view key = member.key();
    if (std::ranges::count(known_, key) > 0) continue;
    const std::vector<std::string> names(known_.begin(), known_.end());
    return fail(Errc::invalid_request, "there is no field {}{}; the fields here are {}",
                quote(path_ + std::string(key)), suggestion(key, known_), join(names, ", "));
  }
  return {};
}

}  // namespace berth
