#include "cli/workspaces.hpp"

#include <unistd.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/output.hpp"
#include "cli/transfer.hpp"

namespace berth::cli {
namespace {

std::string summary_of_folder(const json::Object& commit) {
  const char* state = flag_at(commit, "changed") ? "saved" : "unchanged";
  if (flag_at(commit, "side")) state = "side version";
  if (commit.contains("error"))
    return format("{}  not saved\n", printable(text_at(commit, "workspace")));
  return format("{}@{}  {}, {}, {}\n", printable(text_at(commit, "workspace")),
                number_at(commit, "version"), state,
                counted(number_at(commit, "files"), "file", "files"),
                human_size(number_at(commit, "sizeBytes")));
}

// What a sandbox wrote must not drive the reader's terminal. Line ends and tabs stay.
std::string safe_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (const auto line : split(text, '\n')) {
    std::vector<std::string> cells;
    for (const auto cell : split(line, '\t')) cells.push_back(printable(cell));
    lines.push_back(join(cells, "\t"));
  }
  return join(lines, "\n");
}

Async<Result<>> print_body(Broker& broker, std::string route, bool is_for_reading) {
  const auto source = CO_TRY(co_await download(broker, std::move(route)));
  for (std::string text;;) {
    const auto piece = co_await source->read();
    if (!piece) {
      co_return fail(piece.error().code,
                     "{}. If the store is damaged, `berth workspace verify` says where",
                     piece.error().message);
    }
    text += *piece;
    const std::size_t size = text.size() - (piece->empty() ? 0 : unfinished_utf8_length(text));
    const auto ready = std::string_view(text).substr(0, size);
    CO_TRY(is_for_reading ? print(safe_lines(ready)) : print(ready));
    text.erase(0, size);
    if (piece->empty()) co_return Result<>{};
  }
}

}  // namespace

std::string VersionName::route(std::string_view action) const {
  return with_query(format("{}/{}", workspace_route(workspace), action), "version", number());
}

Take into(VersionName& name) {
  return [&name](const std::string& word) -> Result<> {
    const auto at = word.find('@');
    name.workspace = word.substr(0, at);
    if (at != std::string::npos) name.version = parse_number<std::int64_t>(word.substr(at + 1));
    if (!name.workspace.empty() && (at == std::string::npos || name.version >= 0)) return {};
    return fail(Errc::invalid_request, "write a workspace's name, and for a version add @NUMBER");
  };
}

std::string workspace_route(std::string_view workspace) {
  return "/v1/workspaces/" + percent_encode(workspace);
}

Result<> print_commit(const json::Object& commit, bool as_json) {
  if (as_json) return print(indented_json(commit));
  print_notes(commit);
  std::string text = commit.contains("workspace") ? summary_of_folder(commit) : "";
  for (const char* folder : {"memory", "skills"}) {
    if (commit.contains(folder)) text += summary_of_folder(object_at(commit, folder));
  }
  return print(text);
}

Async<Result<>> print_download(Broker& broker, std::string route) {
  return print_body(broker, std::move(route), false);
}

void DiffStyle::add_options(Syntax& syntax) {
  syntax.flag("--names", names_only,
              "List only the paths, with A, M or D for added, modified or deleted");
  syntax.flag("--json", as_json, "List the paths as JSON");
}

Async<Result<>> DiffStyle::print(Broker& broker, const std::string& base,
                                 const std::string& query) const {
  if (!names_only && !as_json) {
    co_return co_await print_body(broker, format("{}/patch{}", base, query),
                                  ::isatty(STDOUT_FILENO) != 0);
  }
  const auto changes = CO_TRY(co_await broker.list(format("{}/diff{}", base, query)));
  if (as_json) co_return cli::print(indented_json(changes));
  std::string text;
  for (const auto& element : changes) {
    const json::Object& change = object_of(element);
    const std::string how = text_at(change, "change");
    text += format("{} {}{}\n", how == "added" ? 'A' : (how == "removed" ? 'D' : 'M'),
                   printable(text_at(change, "path")),
                   text_at(change, "type") == "directory" ? "/" : "");
  }
  co_return cli::print(text);
}

}  // namespace berth::cli
