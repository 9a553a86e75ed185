#include "provider/hosted/choices.hpp"

#include <bit>

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/text.hpp"
#include "provider/url.hpp"

namespace berth::provider::hosted {
namespace {

std::optional<bool> parse_flag(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return std::nullopt;
}

// No variable is read unasked: E2B_API_KEY, for one, may hold a token of berth's own.
Result<std::string> value_of(std::string_view text) {
  if (text.starts_with("file:"))
    return read_file(AT_FDCWD, std::string(trim(text.substr(5))), 64 * kib);
  if (!text.starts_with("env:")) return std::string(text);
  const std::string name(trim(text.substr(4)));
  if (auto value = environment_variable(name.c_str())) return *value;
  return fail(Errc::not_found,
              "berthd's variable {} is not set, and a private broker has none of yours; file:PATH "
              "works with any",
              quote(name));
}

}  // namespace

Result<> check_url(std::string_view text) {
  TRY(Url::parse(text));
  return {};
}

Result<> check_flag(std::string_view text) {
  if (parse_flag(text)) return {};
  return fail(Errc::invalid_request, "expected true or false");
}

Result<> check_vcpus(std::string_view text) {
  if (std::has_single_bit(parse_number<std::uint8_t>(text).value_or(0))) return {};
  return fail(Errc::invalid_request, "expected a power of two, such as 4, 8 or 32");
}

std::string Choices::text(const std::string& name, std::string_view usual) const {
  const auto found = options_.find(name);
  return found != options_.end() && !found->second.empty() ? found->second : std::string(usual);
}

Milliseconds Choices::period(const std::string& name, Milliseconds usual) const {
  return parse_duration(text(name)).value_or(usual);
}

bool Choices::flag(const std::string& name, bool usual) const {
  return parse_flag(text(name)).value_or(usual);
}

std::string Choices::required(const std::string& name) {
  const auto given = value_of(text(name));
  std::string value(trim(given.value_or("")));
  const auto is_plain = [](unsigned char byte) { return byte > ' ' && byte < 0x7F; };
  if (!value.empty() && std::ranges::all_of(value, is_plain)) return value;

  std::string problem = value.empty() ? "has no value" : "has a space or an odd character in it";
  if (!given) problem = format("cannot be read: {}", given.error().message);
  problems_.push_back({"credentials", Finding::Verdict::failed,
                       format("providers.{}.{} {}", provider_, name, problem),
                       "set it in berth.yaml, to the value, env:NAME or file:PATH"});
  return "";
}

std::string Choices::secret(const std::string& name) {
  std::string value = required(name);
  if (!value.empty()) secrets_.push_back(value);
  return value;
}

std::string Choices::without_secrets(std::string text) const {
  constexpr std::string_view mark = "[hidden]";
  for (const std::string& secret : secrets_) {
    for (auto at = text.find(secret); at != std::string::npos;
         at = text.find(secret, at + mark.size()))
      text.replace(at, secret.size(), mark);
  }
  return text;
}

}  // namespace berth::provider::hosted
