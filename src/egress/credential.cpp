#include "egress/credential.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::egress {
namespace {

constexpr std::string_view basic = "Basic ";

bool replace_all(std::string& text, std::string_view old_part, std::string_view new_part) {
  bool has_changed = false;
  for (auto at = text.find(old_part); at != std::string::npos;
       at = text.find(old_part, at + new_part.size())) {
    text.replace(at, old_part.size(), new_part);
    has_changed = true;
  }
  return has_changed;
}

// Also inside a user and password, as git and pip send them.
bool replace_in_value(std::string& value, std::string_view old_part, std::string_view new_part) {
  if (equal_ignoring_case(value.substr(0, basic.size()), basic)) {
    if (auto account = from_base64(trim(std::string_view(value).substr(basic.size())));
        account && replace_all(*account, old_part, new_part)) {
      value = std::string(basic) + to_base64(*account);
      return true;
    }
  }
  return replace_all(value, old_part, new_part);
}

bool is_meant_for(const Credential& credential, std::string_view header) {
  if (!credential.header.empty()) return equal_ignoring_case(header, credential.header);
  return equal_ignoring_case(header, "Authorization") || equal_ignoring_case(header, "X-Api-Key");
}

}  // namespace

std::vector<std::string> add_credentials(http::Headers& headers,
                                         std::span<const Credential> credentials) {
  std::vector<std::string> used;
  for (const Credential& credential : credentials) {
    bool is_used = false;
    for (auto& [name, value] : headers) {
      if (is_meant_for(credential, name) &&
          replace_in_value(value, credential.placeholder, credential.value)) {
        is_used = true;
      }
    }
    if (!credential.username.empty() && !http::find_header(headers, "Authorization")) {
      headers.emplace_back("Authorization", std::string(basic) + to_base64(credential.username +
                                                                           ":" + credential.value));
      is_used = true;
    }
    if (is_used) used.push_back(credential.name);
  }
  return used;
}

void hide_credentials(http::Headers& headers, std::span<const Credential> credentials) {
  constexpr std::size_t too_short_to_tell = 7;  // It would be found in lengths and dates.
  for (const Credential& credential : credentials) {
    if (credential.value.size() <= too_short_to_tell) continue;
    for (auto& [name, value] : headers)
      replace_in_value(value, credential.value, credential.placeholder);
  }
}

}  // namespace berth::egress
