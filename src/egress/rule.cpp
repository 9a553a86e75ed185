#include "egress/rule.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::egress {
namespace {

constexpr std::size_t longest_name = 253;
constexpr std::size_t longest_label = 63;

bool is_label(std::string_view label) {
  return !label.empty() && label.size() <= longest_label &&
         label.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") ==
             std::string_view::npos;
}

// The port is 0 if there is none. An IPv6 address needs brackets to have one.
std::optional<std::pair<std::string_view, std::uint16_t>> split_port(std::string_view text) {
  std::size_t end = std::ranges::count(text, ':') == 1 ? text.find(':') : text.size();
  std::string_view host = text.substr(0, end);
  if (text.starts_with('[')) {
    end = text.find(']') + 1;
    if (end == 0) return std::nullopt;
    host = text.substr(1, end - 2);
  }
  if (end == text.size()) return std::pair(host, std::uint16_t{0});
  const auto port = parse_number<std::uint16_t>(text.substr(end + 1));
  if (text[end] != ':' || port.value_or(0) == 0) return std::nullopt;
  return std::pair(host, *port);
}

// As a host's name, it would quietly grant nothing.
bool is_meant_as_mode(std::string_view text) {
  constexpr std::array words{"off", "open", "allow", "none", "all", "any",
                             "on",  "true", "false", "yes",  "no"};
  return std::ranges::any_of(words,
                             [&](const char* word) { return equal_ignoring_case(text, word); });
}

std::string_view advice_on(std::string_view text) {
  if (is_meant_as_mode(trim(text))) return "in place of hosts, write just `off` or `open`";
  if (text.contains("://")) return "leave out the scheme and the path, as in example.com";
  if (text == "*") return "for the whole internet, use the mode `open`";
  if (std::ranges::any_of(text, [](char byte) { return byte < 0; })) {
    return "write an international name in its xn-- form";
  }
  const auto is_long = [](std::string_view label) { return label.size() > longest_label; };
  if (text.size() > longest_name || std::ranges::any_of(split(text, '.'), is_long))
    return "a name may be 253 bytes at most, with 63 between its dots";
  return "write example.com, *.example.com, 10.1.2.3 or 10.1.0.0/16, and then :PORT if wanted";
}

}  // namespace

// Resolvers read a name that ends in a number, such as 0x7f.1, as an address.
std::optional<std::string> normal_name(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  if (name.empty() || name.size() > longest_name) return std::nullopt;
  std::string lower = lower_case(name);
  const auto labels = split(lower, '.');
  const bool is_number = labels.back().starts_with("0x") ||
                         labels.back().find_first_not_of("0123456789") == std::string_view::npos;
  if (is_number || !std::ranges::all_of(labels, is_label)) return std::nullopt;
  return lower;
}

std::optional<Target> Target::parse(std::string_view authority, std::uint16_t usual_port) {
  const auto parts = split_port(authority);
  if (!parts) return std::nullopt;
  const auto address = Address::parse(parts->first);
  auto host = address ? address->text() : normal_name(parts->first);
  if (!host) return std::nullopt;
  return Target{std::move(*host), parts->second != 0 ? parts->second : usual_port};
}

Result<Rule> Rule::parse(std::string_view text) {
  if (const auto parts = split_port(trim(text))) {
    const auto [host, port] = *parts;
    if (const auto range = Range::parse(host)) return Rule{"", range, port};
    const bool is_wildcard = host.starts_with("*.");
    if (const auto name = normal_name(host.substr(is_wildcard ? 2 : 0));
        name && (is_wildcard || port != 0 || !is_meant_as_mode(*name))) {
      return Rule{(is_wildcard ? "." : "") + *name, std::nullopt, port};
    }
  }
  return fail(Errc::invalid_request, "{} is not a host: {}", quote(text), advice_on(text));
}

std::string Rule::text() const {
  return with_port(range ? range->text() : (name.starts_with('.') ? "*" : "") + name, port);
}

bool Rule::matches(const Target& target) const {
  if (const auto address = Address::parse(target.host)) return matches(*address, target.port);
  return contains({target.host, std::nullopt, target.port != 0 ? target.port : port});
}

bool Rule::matches(const Address& address, std::uint16_t wanted_port) const {
  return contains({"", Range{address}, wanted_port != 0 ? wanted_port : port});
}

bool Rule::contains(const Rule& other) const {
  if (port != 0 && port != other.port) return false;
  if (range || other.range) return range && other.range && range->contains(*other.range);
  return name.starts_with('.') ? other.name.ends_with(name) : other.name == name;
}

}  // namespace berth::egress
