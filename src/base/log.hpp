#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// One JSON object a line, on standard error. Never pass a token, a variable's value, a command
// line or a file's content.
namespace berth::log {

struct Field {
  Field(std::string_view key, std::string_view text);
  Field(std::string_view key, std::int64_t number);

  std::string json;
};

void info(std::string_view event, std::initializer_list<Field> fields = {});
void warning(std::string_view event, std::initializer_list<Field> fields = {});
void error(std::string_view event, std::initializer_list<Field> fields = {});

}  // namespace berth::log
