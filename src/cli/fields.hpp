#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "json/json.hpp"

// Reads the broker's replies. A field that is missing, or of another type, reads as empty, so an
// older or newer broker cannot crash the client.
namespace berth::cli {

const json::Object& object_of(const json::Value& value);

std::string text_at(const json::Object& object, std::string_view key);
std::vector<std::string> texts_at(const json::Object& object, std::string_view key);
std::int64_t number_at(const json::Object& object, std::string_view key);
bool flag_at(const json::Object& object, std::string_view key);
const json::Object& object_at(const json::Object& object, std::string_view key);
const json::Array& array_at(const json::Object& object, std::string_view key);

Result<json::Object> parse_reply(std::string_view text);

// The error that a problem document describes.
Failure failure_of(const json::Object& problem);

}  // namespace berth::cli
