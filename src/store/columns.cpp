#include "store/columns.hpp"

#include "profile/json.hpp"

namespace berth::store {

std::string to_json(const std::vector<std::string>& list) {
  json::Array array;
  for (const auto& item : list) array.push_back(json::from_bytes(item));
  return json::serialize(array);
}

std::string to_json(const StringMap& map) {
  json::Object object;
  for (const auto& [key, value] : map) object[key] = json::from_bytes(value);
  return json::serialize(object);
}

std::vector<std::string> list_from(const std::string& text) {
  std::vector<std::string> list;
  if (const auto value = json::parse(text); value && value->is_array()) {
    for (const auto& item : value->get_array()) list.push_back(json::to_bytes(item).value_or(""));
  }
  return list;
}

StringMap map_from(const std::string& text) {
  StringMap map;
  if (const auto value = json::parse(text); value && value->is_object()) {
    for (const auto& [key, item] : value->get_object()) {
      map.emplace(key, json::to_bytes(item).value_or(""));
    }
  }
  return map;
}

SandboxRequest profile_from(const std::string& text) {
  return read_request(json::parse(text).value_or(json::Object{})).value_or(SandboxRequest{});
}

}  // namespace berth::store
