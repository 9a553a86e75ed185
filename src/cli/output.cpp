#include "cli/output.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/fd.hpp"
#include "base/text.hpp"
#include "cli/exit.hpp"
#include "cli/fields.hpp"

namespace berth::cli {
namespace {

// JSON lets DEL and the C1 controls through, and terminals act on them.
std::string json_string(std::string_view text) {
  std::string safe;
  for (const char letter : json::serialize(json::Value(text))) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_c1 = safe.ends_with('\xC2') && byte < 0xA0;
    if (is_c1) safe.pop_back();
    if (is_c1 || byte == 0x7F) {
      safe += format("\\u{:04x}", byte);
    } else {
      safe += letter;
    }
  }
  return safe;
}

std::string indented(const json::Value& value, const std::string& margin) {
  if (const auto* text = value.if_string()) return json_string(*text);
  if (const auto* number = value.if_double()) return format("{}", *number);  // Not "1.5E0".

  const std::string inner = margin + "  ";
  std::vector<std::string> members;
  if (const auto* array = value.if_array()) {
    for (const auto& element : *array) members.push_back(inner + indented(element, inner));
  } else if (const auto* object = value.if_object()) {
    for (const auto& [key, member] : *object) {
      members.push_back(format("{}{}: {}", inner, json_string(key), indented(member, inner)));
    }
  }
  if (members.empty()) return json::serialize(value);
  const std::string_view brackets = value.is_array() ? "[]" : "{}";
  return format("{}\n{}\n{}{}", brackets[0], join(members, ",\n"), margin, brackets[1]);
}

}  // namespace

Result<> print(std::string_view bytes) {
  if (write_all(STDOUT_FILENO, bytes)) return {};
  if (errno == EPIPE) die_of(SIGPIPE);
  return fail_errno("write to standard output");
}

void print_to_stderr(std::string_view bytes) {
  ignore(write_all(STDERR_FILENO, bytes));
}

void warn(std::string_view message) {
  // A message may end in indented lines, such as those of a log.
  constexpr std::string_view next_line = "\n  ";
  std::string text = "berth: ";
  for (std::size_t end = 0; (end = message.find(next_line)) != std::string_view::npos;) {
    text += printable(message.substr(0, end)).append(next_line);
    message.remove_prefix(end + next_line.size());
  }
  print_to_stderr(format("{}{}\n", text, printable(message)));
}

void print_notes(const json::Object& reply) {
  for (const auto& note : texts_at(reply, "notes")) warn("note: " + note);
}

bool confirm(std::string_view question) {
  if (::isatty(STDIN_FILENO) == 0) return true;
  print_to_stderr(format("{} [y/N] ", printable(question)));
  std::array<char, 256> line{};
  const auto answer = trim({line.data(), read_some(STDIN_FILENO, line).value_or(0)});
  return equal_ignoring_case(answer, "y") || equal_ignoring_case(answer, "yes");
}

std::string table(std::vector<Row> rows) {
  std::vector<std::size_t> widths;
  for (Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      text += format("{:<{}}  ", row[column], widths[column]);
    }
    while (text.ends_with(' ')) text.pop_back();
    text += '\n';
  }
  return text;
}

std::string indented_json(const json::Value& value) {
  return indented(value, "") + "\n";
}

Result<> print_listing(const json::Array& items, bool as_json, const Listing& listing) {
  if (as_json) return print(indented_json(items));
  std::vector<Row> rows{listing.headings};
  for (const auto& item : items) rows.push_back(listing.row_of(object_of(item)));
  return print(table(std::move(rows)));
}

std::string human_time(std::string_view timestamp) {
  const auto parts = split(timestamp, 'T');
  if (parts.size() != 2) return std::string(timestamp);
  return format("{} {}Z", parts[0], parts[1].substr(0, parts[1].find_first_of(".Z")));
}

std::string counted(std::int64_t count, std::string_view one, std::string_view many) {
  return format("{} {}", count, count == 1 ? one : many);
}

}  // namespace berth::cli
