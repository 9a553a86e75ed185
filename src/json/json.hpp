#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/value.hpp>

#include "base/error.hpp"

// Boost.JSON does not check the strings that it is given, so bytes of unknown origin go in through
// `from_bytes` or `set_text`.
namespace berth::json {

using Array = boost::json::array;
using Object = boost::json::object;
using Value = boost::json::value;

// Refuses nesting deeper than 32.
Result<Value> parse(std::string_view text);
std::string serialize(const Value& value);

// The API's form for any bytes in a request: a string, or {"base64": "..."}.
Value from_bytes(std::string_view bytes);
std::optional<std::string> to_bytes(const Value& value);

// The API's form for any bytes in a reply: text under `key`, and if that is not exact, base64
// under `key` + "Base64".
void set_text(Object& object, std::string_view key, std::string_view bytes);
std::string exact_text(const Object& object, std::string_view key);

}  // namespace berth::json
