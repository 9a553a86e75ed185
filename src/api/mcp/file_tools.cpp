#include <array>

#include "api/mcp/tools.hpp"
#include "broker/files.hpp"

// The tools that read, write and search files.
namespace berth::api::mcp {
namespace {

using wire::FileAction;

constexpr std::uint32_t usual_lines = 1000;
constexpr std::uint32_t most_lines = 5000;
constexpr std::uint32_t most_matches = 300;
constexpr std::size_t max_image_bytes = 4 * mib;

wire::StartFileJob job_for(FileAction action, std::string path,
                           std::uint32_t limit = most_matches) {
  // The rest is for the numbers of the lines.
  constexpr std::uint32_t max_text_bytes = max_output_bytes * 4 / 5;
  return {.action = action, .path = std::move(path), .limit = limit, .max_bytes = max_text_bytes};
}

// The guest has not counted what `show` adds, so this drops any lines that then do not fit.
std::string show_lines(wire::Found& found, const auto& show) {
  std::string text;
  std::size_t shown = 0;
  while (shown < found.lines.size() && text.size() < max_output_bytes)
    text += show(found.lines[shown++]) + '\n';
  found.more = found.more || shown < found.lines.size();
  found.lines.resize(shown);
  return text;
}

std::string numbered(const wire::Line& line) {
  return format("{}\t{}{}", line.number, line.text,
                line.is_cut ? " [line was cut; the shell can show the rest]" : "");
}

std::string_view image_type_of(std::string_view path) {
  constexpr auto types =
      std::to_array<std::pair<std::string_view, std::string_view>>({{".png", "image/png"},
                                                                    {".jpg", "image/jpeg"},
                                                                    {".jpeg", "image/jpeg"},
                                                                    {".gif", "image/gif"},
                                                                    {".webp", "image/webp"}});
  for (const auto& [ending, type] : types) {
    if (lower_case(path).ends_with(ending)) return type;
  }
  return "";
}

bool is_whole_image(std::string_view bytes, std::string_view type) {
  if (type == "image/png") return bytes.starts_with("\x89PNG") && bytes.contains("IEND");
  if (type == "image/jpeg") return bytes.starts_with("\xFF\xD8\xFF") && bytes.contains("\xFF\xD9");
  if (type == "image/gif") return bytes.starts_with("GIF8") && bytes.ends_with(';');
  return bytes.starts_with("RIFF") && bytes.find("WEBP") == 8;
}

// Nothing if it only has the name of one. A model's API refuses a whole conversation for a bad
// image.
Async<Result<std::optional<std::string>>> read_image(broker::Sandbox& sandbox,
                                                     const std::string& path,
                                                     std::string_view type) {
  const auto job =
      CO_TRY(co_await start_file_job(sandbox, {.action = FileAction::read, .path = path}));
  std::string bytes;
  for (bool has_ended = false; !has_ended;) {
    const broker::Output output = CO_TRY(co_await job.task->next());
    bytes += output.bytes;
    if (bytes.size() > max_image_bytes)
      co_return fail(Errc::too_large, "an image may be {} at most; scale it down",
                     human_size(max_image_bytes));
    has_ended = output.outcome.has_value();
    if (has_ended) CO_TRY(broker::check_file_outcome(*output.outcome));
  }
  if (!is_whole_image(bytes, type)) co_return std::nullopt;
  co_return bytes;
}

Outcome search(Use& use, wire::StartFileJob job) {
  job.path = Use::path_in(use.arguments.text("path"));
  job.search.with_ignored = use.arguments.boolean("include_ignored").value_or(false);
  const auto sandbox = CO_TRY(co_await use.sandbox());
  wire::Found found = CO_TRY(co_await run_text_job(*sandbox, job));

  // Each path is one that read_file takes.
  std::string start = job.path == "." ? "" : job.path;
  if (!start.empty() && !start.ends_with('/')) start += '/';
  std::string text = show_lines(found, [&](const wire::Line& line) {
    std::string path = line.path.empty() ? job.path : start + line.path;
    if (line.number == 0) return path;
    return format("{1}{0}{2}{0}{3}{4}", line.is_context ? '-' : ':', path, line.number, line.text,
                  line.is_cut ? " [line was cut]" : "");
  });
  if (found.more) text += "[there is more, which was cut; narrow the search]";
  if (!text.empty()) co_return text_result(text);
  text = format("Nothing matches; {} files were searched.", found.searched);
  if (found.ignored > 0)
    text += format(" {} that .gitignore names were not; include_ignored adds them.", found.ignored);
  co_return text_result(text);
}

}  // namespace

Outcome read_file(Use& use) {
  auto job = job_for(FileAction::read_lines, Use::path_in(use.required_text("path")),
                     static_cast<std::uint32_t>(
                         use.arguments.integer("limit", 1, most_lines).value_or(usual_lines)));
  job.first = use.arguments.integer("line", 1, INT64_MAX).value_or(1);
  const auto sandbox = CO_TRY(co_await use.sandbox());
  if (const std::string_view type = image_type_of(job.path); !type.empty()) {
    if (const auto image = CO_TRY(co_await read_image(*sandbox, job.path, type)))
      co_return image_result(*image, type);
  }
  wire::Found found = CO_TRY(co_await run_text_job(*sandbox, std::move(job)));
  if (found.lines.empty())
    co_return text_result(found.count == 0 ? "[the file is empty]"
                                           : format("[the file has only {} lines]", found.count));
  std::string text = show_lines(found, numbered);
  if (found.more)
    text += format("[cut: the file has {} lines; read on from line {}]", found.count,
                   found.lines.back().number + 1);
  co_return text_result(text);
}

Outcome write_file(Use& use) {
  const std::string path = Use::path_in(use.required_text("path"));
  std::string content = use.required_text("content");
  const std::size_t size = content.size();
  const auto sandbox = CO_TRY(co_await use.sandbox());
  const auto job =
      CO_TRY(co_await start_file_job(*sandbox, {.action = FileAction::write, .path = path}));
  CO_TRY(co_await broker::upload(
      *job.task, [&]() -> Async<Result<std::string>> { co_return std::exchange(content, {}); }));
  co_return text_result(format("Wrote {} to {}", human_size(size), sandbox->resolve(path)));
}

Outcome edit_file(Use& use) {
  auto job = job_for(FileAction::edit, Use::path_in(use.required_text("path")));
  job.edit = {use.required_text("old_text"), use.required_text("new_text"),
              use.arguments.boolean("replace_all").value_or(false)};
  const auto sandbox = CO_TRY(co_await use.sandbox());
  wire::Found found = CO_TRY(co_await run_text_job(*sandbox, std::move(job)));
  const std::string text = show_lines(found, numbered);
  co_return text_result(format("Replaced {} occurrence{}:\n{}{}", found.count,
                               found.count == 1 ? "" : "s. The first", text,
                               found.more ? "[the rest was cut]" : ""));
}

Outcome glob(Use& use) {
  auto job = job_for(FileAction::glob, "", usual_lines);
  job.search.glob = use.required_text("pattern");
  co_return co_await search(use, std::move(job));
}

Outcome grep(Use& use) {
  auto job = job_for(FileAction::grep, "");
  job.search = {
      .pattern = use.required_text("pattern"),
      .glob = use.arguments.text("glob").value_or(""),
      .ignores_case = use.arguments.boolean("ignore_case").value_or(false),
      .only_paths = use.arguments.boolean("only_paths").value_or(false),
      .context = static_cast<std::uint32_t>(use.arguments.integer("context", 0, 50).value_or(0))};
  co_return co_await search(use, std::move(job));
}

}  // namespace berth::api::mcp
