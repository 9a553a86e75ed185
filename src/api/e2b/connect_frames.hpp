#pragma once

#include <optional>
#include <string>

#include "json/json.hpp"

// In a Connect stream, each message is a byte of flags, a length of four bytes, and JSON.
namespace berth::api::e2b {

enum class FrameFlags : std::uint8_t { none = 0, last = 2 };

void append_frame(std::string& bytes, FrameFlags flags, std::string_view json);

// Takes a client's message off the front of `bytes`. Nothing if it has not all arrived.
Result<std::optional<json::Value>> take_message(std::string& bytes, std::size_t max_size);

}  // namespace berth::api::e2b
