#include "cli/location.hpp"

#include <algorithm>
#include <cctype>

#include "base/files.hpp"

namespace berth::cli {
namespace {

bool could_name_a_sandbox(std::string_view text) {
  const auto is_alphanumeric = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  const auto is_allowed = [&](char letter) {
    return is_alphanumeric(letter) || std::string_view("._-").contains(letter);
  };
  return !text.empty() && is_alphanumeric(text.front()) && std::ranges::all_of(text, is_allowed);
}

}  // namespace

Location parse_location(std::string_view word) {
  const std::string_view name = word.substr(0, word.find(':'));
  if (name == word || !could_name_a_sandbox(name)) return {.path = std::string(word)};
  const std::string_view path = word.substr(name.size() + 1);
  return {std::string(name), std::string(path.empty() ? "." : path)};
}

std::string name_of_copy(std::string_view path) {
  const std::string name = split_path(path).name;
  return name == "." || name == ".." ? "" : name;
}

}  // namespace berth::cli
