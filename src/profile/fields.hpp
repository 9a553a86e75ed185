#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "json/json.hpp"
#include "profile/spec.hpp"

namespace berth {

// Reads a JSON object strictly. A field that is absent, null or of the wrong type reads as nothing;
// `finish` then reports the first that was wrong, or any that was never asked for.
class Fields {
 public:
  // `path` names the object in messages: "settings.", or "" for the whole body.
  explicit Fields(const json::Value& value, std::string path = "");

  std::optional<std::string> text(std::string_view key);
  std::optional<std::string> bytes(std::string_view key);
  std::optional<bool> boolean(std::string_view key);
  std::optional<double> number(std::string_view key);
  std::optional<std::int64_t> integer(std::string_view key);
  std::optional<std::int64_t> integer(std::string_view key, std::int64_t least, std::int64_t most);
  std::vector<std::string> list_of_bytes(std::string_view key);
  std::vector<std::string> list_of_text(std::string_view key);  // It may be empty.
  StringMap map_of_bytes(std::string_view key);
  StringMap map_of_text(std::string_view key);

  // For a nested object, which the caller reads with Fields of its own.
  const json::Value* value(std::string_view key);

  void reject(std::string_view key, std::string_view expected);
  Result<> finish();
  // The same, for a protocol in which unknown fields are to be ignored.
  [[nodiscard]] Result<> check() const;

 private:
  const json::Object* object_;
  std::string path_;
  std::vector<std::string_view> known_;
  std::optional<Error> error_;
};

}  // namespace berth
