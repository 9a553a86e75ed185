#include "cli/fields.hpp"

namespace berth::cli {
namespace {

const json::Value& value_at(const json::Object& object, std::string_view key) {
  static const json::Value null;
  const json::Value* value = object.if_contains(key);
  return value != nullptr ? *value : null;
}

Errc code_named(std::string_view name) {
  for (int number = 0; number <= UINT8_MAX; ++number) {
    if (name_of(static_cast<Errc>(number)) == name) return static_cast<Errc>(number);
  }
  return Errc::internal;
}

}  // namespace

const json::Object& object_of(const json::Value& value) {
  static const json::Object empty;
  return value.is_object() ? value.get_object() : empty;
}

std::string text_at(const json::Object& object, std::string_view key) {
  return json::exact_text(object, key);
}

std::vector<std::string> texts_at(const json::Object& object, std::string_view key) {
  std::vector<std::string> texts;
  for (const auto& element : array_at(object, key)) {
    if (const auto* text = element.if_string()) texts.emplace_back(*text);
  }
  return texts;
}

std::int64_t number_at(const json::Object& object, std::string_view key) {
  const auto* number = value_at(object, key).if_int64();
  return number != nullptr ? *number : 0;
}

bool flag_at(const json::Object& object, std::string_view key) {
  const bool* flag = value_at(object, key).if_bool();
  return flag != nullptr && *flag;
}

const json::Object& object_at(const json::Object& object, std::string_view key) {
  return object_of(value_at(object, key));
}

const json::Array& array_at(const json::Object& object, std::string_view key) {
  static const json::Array empty;
  const auto* array = value_at(object, key).if_array();
  return array != nullptr ? *array : empty;
}

Result<json::Object> parse_reply(std::string_view text) {
  auto value = json::parse(text);
  if (value && value->is_object()) return std::move(value->get_object());
  return fail(Errc::protocol_error, "the reply is not a broker's; check SANDBOX_BROKER_URL");
}

Failure failure_of(const json::Object& problem) {
  return fail(code_named(text_at(problem, "code")), "{}", text_at(problem, "detail"));
}

}  // namespace berth::cli
