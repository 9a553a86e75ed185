#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace berth {

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

// Escapes everything but the characters that RFC 3986 leaves unreserved.
std::string percent_encode(std::string_view bytes);
std::optional<std::string> percent_decode(std::string_view text);

}  // namespace berth
