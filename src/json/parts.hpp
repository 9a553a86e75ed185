#pragma once

#include <initializer_list>

#include "json/json.hpp"

namespace berth::json {

// Parts of another program's answer, which are null, empty, false or zero if they are missing.
using Keys = std::initializer_list<std::string_view>;
const Value& at(const Value& value, Keys keys);
const Array& list_at(const Value& value, Keys keys = {});
std::string text_at(const Value& value, Keys keys = {});
std::int64_t number_at(const Value& value, Keys keys);
bool flag_at(const Value& value, Keys keys);

}  // namespace berth::json
