#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/local_folder.hpp"
#include "cli/options.hpp"
#include "cli/workspaces.hpp"

namespace berth::cli {
namespace {

std::string or_dash(const std::string& text) {
  return text.empty() ? "-" : text;
}

Result<> require_empty(const std::string& path) {
  if (!exists(AT_FDCWD, path) ||
      TRY(sorted_names(TRY(open_directory(AT_FDCWD, path)).get())).empty()) {
    return {};
  }
  return fail(Errc::directory_not_empty, "{} is not empty; export to a new or empty folder",
              quote(path));
}

class WorkspaceExport final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("W[@N]", into(name_));
    syntax.operand("DIR", into(path_));
    syntax.details = R"(
DIR must be new or empty. Files come out as they were saved, except that they are yours
and lose setuid and setgid.

Examples:
  berth workspace export app ./app
  berth workspace export sandbox:dev@2 /tmp/before
)";
  }

  Async<Result<Exit>> run() override {
    CO_TRY(require_empty(path_));
    auto broker = CO_TRY(Broker::find());
    const auto source = CO_TRY(co_await download(broker, name_.route("tree")));
    CO_TRY(make_directories(AT_FDCWD, path_));
    const auto sink = CO_TRY(restore_into(CO_TRY(open_directory(AT_FDCWD, path_))));
    const auto copied = co_await transfer(*source, *sink);
    if (copied) co_return success;
    co_return fail(copied.error().code, "{} is incomplete: {}", quote(path_),
                   copied.error().message);
  }

  VersionName name_;
  std::string path_;
};

Row workspace_row(const json::Object& workspace) {
  return {text_at(workspace, "name"),
          std::to_string(number_at(workspace, "version")),
          std::to_string(number_at(workspace, "files")),
          human_size(number_at(workspace, "sizeBytes")),
          or_dash(text_at(workspace, "writer")),
          human_time(text_at(workspace, "updatedAt"))};
}

Row file_row(const json::Object& file) {
  std::string name = text_at(file, "name");
  if (text_at(file, "type") == "directory") name += '/';
  if (file.contains("target")) name += " -> " + text_at(file, "target");
  return {text_at(file, "mode"), human_size(number_at(file, "size")),
          human_time(text_at(file, "modifiedAt")), name};
}

class WorkspaceLs final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("W[@N]", into(name_), Count::at_most_one);
    syntax.operand("PATH", into(path_), Count::at_most_one);
    syntax.flag("-a,--all", with_all_, "Include those that belong to sandboxes and agents");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Examples:
  berth workspace ls --all
  berth workspace ls app@3 src
)";
  }

  Async<Result<Exit>> run() override {
    const bool lists_files = !name_.workspace.empty();
    const std::string route = lists_files
                                  ? with_query(name_.route("files/list"), "path", path_)
                                  : with_query("/v1/workspaces", "all", with_all_ ? "true" : "");
    auto broker = CO_TRY(Broker::find());
    const auto items = CO_TRY(co_await broker.list(route));
    const Listing files{{"MODE", "SIZE", "MODIFIED", "NAME"}, file_row};
    const Listing workspaces{{"NAME", "VERSION", "FILES", "SIZE", "WRITER", "UPDATED"},
                             workspace_row};
    CO_TRY(print_listing(items, as_json_, lists_files ? files : workspaces));
    co_return success;
  }

  VersionName name_;
  std::string path_;
  bool with_all_ = false;
  bool as_json_ = false;
};

class WorkspaceCat final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("W[@N]", into(name_));
    syntax.operand("PATH", into(path_));
    syntax.details = R"(
PATH starts at the top of the workspace. No machine is started.

Example:
  berth workspace cat app@3 src/main.py
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    CO_TRY(co_await print_download(broker, with_query(name_.route("files"), "path", path_)));
    co_return success;
  }

  VersionName name_;
  std::string path_;
};

Row version_row(const json::Object& version) {
  const std::string note = flag_at(version, "side")
                               ? format("side version, from {}", number_at(version, "parent"))
                               : text_at(version, "note");
  return {std::to_string(number_at(version, "version")),
          human_time(text_at(version, "createdAt")),
          text_at(version, "cause"),
          or_dash(text_at(version, "sandbox")),
          std::to_string(number_at(version, "files")),
          human_size(number_at(version, "sizeBytes")),
          note};
}

class WorkspaceLog final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("W", into(workspace_));
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Newest first. A sandbox's private workspace is sandbox:NAME, and an agent's are
memory:NAME and skills:NAME.

Example:
  berth workspace log app
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto items = CO_TRY(co_await broker.list(workspace_route(workspace_) + "/versions"));
    const Listing listing{{"VERSION", "CREATED", "CAUSE", "SANDBOX", "FILES", "SIZE", "NOTE"},
                          version_row};
    CO_TRY(print_listing(items, as_json_, listing));
    co_return success;
  }

  std::string workspace_;
  bool as_json_ = false;
};

class WorkspaceDiff final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("W[@A]", into(first_));
    syntax.operand("W[@B]", into(second_), Count::at_most_one);
    style_.add_options(syntax);
    syntax.details = R"(
Prints a patch that `git apply` takes. Given one version, it shows what that version
changed. Times alone are no change.

Examples:
  berth workspace diff app@2 app@5
  berth workspace diff app --names
  berth workspace diff app experiment
)";
  }

  Async<Result<Exit>> run() override {
    const bool has_both = !second_.workspace.empty();
    const VersionName& after = has_both ? second_ : first_;
    std::string query = with_query("", "to", after.number());
    if (has_both) {
      query =
          with_query(with_query(query, "fromWorkspace", first_.workspace), "from", first_.number());
    }
    auto broker = CO_TRY(Broker::find());
    CO_TRY(co_await style_.print(broker, workspace_route(after.workspace), query));
    co_return success;
  }

  VersionName first_;
  VersionName second_;
  DiffStyle style_;
};

}  // namespace

std::unique_ptr<Command> make_workspace_export() {
  return std::make_unique<WorkspaceExport>();
}

std::unique_ptr<Command> make_workspace_ls() {
  return std::make_unique<WorkspaceLs>();
}

std::unique_ptr<Command> make_workspace_cat() {
  return std::make_unique<WorkspaceCat>();
}

std::unique_ptr<Command> make_workspace_log() {
  return std::make_unique<WorkspaceLog>();
}

std::unique_ptr<Command> make_workspace_diff() {
  return std::make_unique<WorkspaceDiff>();
}

}  // namespace berth::cli
