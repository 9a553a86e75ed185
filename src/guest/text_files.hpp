#pragma once

#include <string_view>

#include "guest/file_reading.hpp"

// Files as lines of text.
namespace berth::guest {

bool looks_binary(std::string_view content);
// Refuses a file that does.
Result<std::string_view> load_text(FileContent& content, const std::string& path);

// Takes the first line off `text`, and returns it without its LF or CRLF.
std::string_view take_line(std::string_view& text);

// At most `most` bytes of the line, around `focus`.
wire::Line excerpt(std::uint64_t number, std::string_view line, std::size_t most,
                   std::size_t focus = 0);

Result<wire::Found> read_lines(const wire::StartFileJob& job);

// The file changes whole or not at all. The answer has the lines around the first change.
Result<wire::Found> edit(const wire::StartFileJob& job);

}  // namespace berth::guest
