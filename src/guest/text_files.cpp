#include "guest/text_files.hpp"

#include <sys/file.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "guest/file_reading.hpp"
#include "guest/file_writing.hpp"

namespace berth::guest {
namespace {

constexpr std::size_t longest_line = 2000;
constexpr std::size_t max_edited_bytes = 64 * mib;
constexpr std::uint64_t lines_around_edit = 3;
constexpr std::uint64_t most_lines_of_edit = 40;

std::uint64_t line_at(std::string_view text, std::size_t offset) {
  return std::ranges::count(text.substr(0, offset), '\n') + 1;
}

wire::Found page_of(std::string_view text, std::uint64_t first, std::uint64_t limit,
                    std::size_t max_bytes) {
  wire::Found page;
  for (std::size_t bytes = 0; !text.empty();) {
    const std::string_view line = take_line(text);
    if (++page.count < first || page.more) continue;
    bytes += std::min(line.size(), longest_line) + 1;
    page.more = page.lines.size() == limit || (bytes > max_bytes && !page.lines.empty());
    if (!page.more) page.lines.push_back(excerpt(page.count, line, longest_line));
  }
  return page;
}

std::string with_crlf(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '\n' && !result.ends_with('\r')) result += '\r';
    result += letter;
  }
  return result;
}

}  // namespace

bool looks_binary(std::string_view content) {
  return content.substr(0, 8 * kib).contains('\0');
}

std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(text.size(), line.size() + 1));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

wire::Line excerpt(std::uint64_t number, std::string_view line, std::size_t most,
                   std::size_t focus) {
  if (line.size() <= most) return {.number = number, .text = std::string(line)};
  std::size_t start = focus - std::min(focus, most / 4);
  start -= unfinished_utf8_length(line.substr(0, start));
  std::string_view part = line.substr(start, most);
  part.remove_suffix(unfinished_utf8_length(part));
  return {.number = number, .text = std::string(part), .is_cut = true};
}

Result<std::string_view> load_text(FileContent& content, const std::string& path) {
  const std::string_view text = TRY(content.load(path));
  if (!looks_binary(text)) return text;
  return fail(Errc::invalid_request, "{} is a binary file of {}; use a command, such as `grep -a`",
              quote(path), human_size(text.size()));
}

Result<wire::Found> read_lines(const wire::StartFileJob& job) {
  FileContent content;
  return page_of(TRY(load_text(content, job.path)), job.first.value_or(1), job.limit,
                 job.max_bytes);
}

Result<wire::Found> edit(const wire::StartFileJob& job) {
  // Edits that come together take turns. The lock is the folder's, since the file is replaced.
  const auto real_path =
      read_link(AT_FDCWD, path_of(TRY(open_at(AT_FDCWD, job.path, O_PATH)).get()));
  const auto folder = open_directory(AT_FDCWD, split_path(real_path.value_or(job.path)).parent);
  if (folder) ::flock(folder->get(), LOCK_EX);

  FileContent content;
  const std::string_view before = TRY(content.load(job.path));
  auto [old_text, new_text, replaces_all] = job.edit;
  // Lines are shown without their ends, so whoever edits cannot know which the file has.
  const bool has_crlf = before.substr(0, before.find('\n')).ends_with('\r');
  if ((has_crlf || !before.contains(old_text)) && before.contains(with_crlf(old_text))) {
    old_text = with_crlf(old_text);
    new_text = with_crlf(new_text);
  }
  const std::size_t first = before.find(old_text);
  if (first == std::string_view::npos) {
    return fail(Errc::conflict,
                "{} does not have that text; read it again, and copy the text exactly, with its "
                "indentation",
                quote(job.path));
  }
  if (const auto second = before.find(old_text, first + 1);
      second != std::string_view::npos && !replaces_all) {
    return fail(Errc::conflict,
                "{} has that text more than once, first at lines {} and {}; give more of what "
                "surrounds it, or ask to replace all",
                quote(job.path), line_at(before, first), line_at(before, second));
  }

  std::string after;
  std::uint64_t replacements = 0;
  for (std::string_view rest = before;;) {
    const std::string_view kept = rest.substr(0, rest.find(old_text));
    if (after.size() + kept.size() > max_edited_bytes) {
      return fail(Errc::too_large, "a file that is edited may be {} at most; use a command",
                  human_size(max_edited_bytes));
    }
    after += kept;
    if (kept.size() == rest.size()) break;
    after += new_text;
    ++replacements;
    rest.remove_prefix(kept.size() + old_text.size());
  }
  auto file = TRY(StagedFile::create(job.path, std::nullopt));
  TRY(file.fill_with(after));
  TRY(file.publish());

  const std::uint64_t line = line_at(after, first);
  const std::uint64_t from = line - std::min(line - 1, lines_around_edit);
  const std::uint64_t to = line_at(after, first + new_text.size()) + lines_around_edit;
  const wire::Found found =
      page_of(after, from, std::min(to - from + 1, most_lines_of_edit), job.max_bytes);
  return wire::Found{found.lines, found.more && from + found.lines.size() <= to, replacements};
}

}  // namespace berth::guest
