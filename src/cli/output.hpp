#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "json/json.hpp"

namespace berth::cli {

// Blocks. If nobody reads the output any more, berth dies of SIGPIPE like any other tool.
Result<> print(std::string_view bytes);
void print_to_stderr(std::string_view bytes);

// "berth: <message>" on standard error, made safe for a terminal.
void warn(std::string_view message);

// Warns of each of a reply's `notes`.
void print_notes(const json::Object& reply);

// Whether to go on with something that cannot be undone. Asks only if standard input is a terminal.
bool confirm(std::string_view question);

// The rest are safe for a terminal too.
using Row = std::vector<std::string>;
std::string table(std::vector<Row> rows);
std::string indented_json(const json::Value& value);

// A listing, as JSON or else as a table.
struct Listing {
  Row headings;
  Row (*row_of)(const json::Object& item);
};
Result<> print_listing(const json::Array& items, bool as_json, const Listing& listing);

// "2026-01-31 09:30:00Z", from the API's form.
std::string human_time(std::string_view timestamp);

// "1 sandbox", "2 sandboxes"
std::string counted(std::int64_t count, std::string_view one, std::string_view many);

}  // namespace berth::cli
