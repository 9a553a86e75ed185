#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "profile/spec.hpp"

// Lists and maps of any bytes, as JSON in one column.
namespace berth::store {

std::string to_json(const std::vector<std::string>& list);
std::string to_json(const StringMap& map);
std::vector<std::string> list_from(const std::string& text);
StringMap map_from(const std::string& text);
SandboxRequest profile_from(const std::string& text);

// A name that is not known stands for the first.
template <typename Enum>
Enum named(std::span<const std::string_view> names, std::string_view name) {
  return parse_enum<Enum>(names, name).value_or(Enum{});
}

}  // namespace berth::store
