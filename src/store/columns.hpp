#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "profile/spec.hpp"

// Lists and maps of any bytes, as JSON in one column.
namespace berth::store {

std::string to_json(const std::vector<std::string>& list);
std::string to_json(const StringMap& map);
std::vector<std::string> list_from(const std::string& text);
StringMap map_from(const std::string& text);
SandboxRequest profile_from(const std::string& text);

template <typename Enum>
Enum named(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return static_cast<Enum>(found != names.end() ? found - names.begin() : 0);
}

}  // namespace berth::store
