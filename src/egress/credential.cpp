#include "egress/credential.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "http/connection.hpp"

namespace berth::egress {
namespace {

constexpr std::string_view basic = "Basic ";

// The user and password that the value of a header holds, as git and pip send them.
std::optional<std::string> account_in(std::string_view value) {
  if (!equal_ignoring_case(value.substr(0, basic.size()), basic)) return std::nullopt;
  return from_base64(trim(value.substr(basic.size())));
}

// Only once, and within a bound: a value may itself be full of placeholders.
bool put_in(std::string& value, const Credential& credential) {
  const auto replace_in = [&](std::string& text) {
    const auto at = text.find(credential.placeholder);
    if (at != std::string::npos) text.replace(at, credential.placeholder.size(), credential.value);
    return at != std::string::npos;
  };
  if (value.size() > http::max_head_bytes) return false;
  auto account = account_in(value);
  if (!account || !replace_in(*account)) return replace_in(value);
  value = std::string(basic) + to_base64(*account);
  return true;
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
      is_used = is_used || (is_meant_for(credential, name) && put_in(value, credential));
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
  std::erase_if(headers, [&](const auto& header) {
    const std::string account = account_in(header.second).value_or("");
    return std::ranges::any_of(credentials, [&](const Credential& credential) {
      return credential.value.size() > too_short_to_tell &&
             (header.second.contains(credential.value) || account.contains(credential.value));
    });
  });
}

}  // namespace berth::egress
