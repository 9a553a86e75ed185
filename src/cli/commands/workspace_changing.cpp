#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/local_folder.hpp"
#include "cli/options.hpp"
#include "cli/workspaces.hpp"

namespace berth::cli {
namespace {

constexpr std::string_view force_help = "Go on though a sandbox is writing to the workspace";

class WorkspaceImport final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("W", into(workspace_));
    syntax.operand("DIR", into(path_));
    syntax.flag("-f,--force", force_, force_help);
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
The folder's contents become the newest version, and the workspace is made if need be.
A .berthignore file leaves things out, in the syntax of .gitignore.

With --force, the sandbox that is writing gets these files before its next command, and
its unsaved changes are kept as a side version.

Examples:
  berth workspace import app ~/src/app
  berth workspace import skills:coder ./skills
)";
  }

  Async<Result<Exit>> run() override {
    const auto source = CO_TRY(scan_folder(CO_TRY(open_directory(AT_FDCWD, path_))));
    auto broker = CO_TRY(Broker::find());
    const std::string route =
        with_query(workspace_route(workspace_) + "/tree", "force", force_ ? "true" : "");
    const auto sink = CO_TRY(co_await upload(broker, route, scan_type, std::nullopt));
    CO_TRY(co_await transfer(*source, *sink));
    CO_TRY(print_commit(sink->reply(), as_json_));
    co_return success;
  }

  std::string workspace_;
  std::string path_;
  bool force_ = false;
  bool as_json_ = false;
};

class WorkspaceRollback final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("W@N", into(name_));
    syntax.flag("-f,--force", force_, force_help);
    syntax.details = R"(
Adds a version with the files of version N. Those between stay in the log.

With --force, the sandbox that is writing gets these files before its next command, and
its unsaved changes are kept as a side version.

Examples:
  berth workspace rollback app@3
  berth workspace rollback sandbox:dev@3 --force
)";
  }

  [[nodiscard]] Result<> validate() const override {
    if (name_.version) return {};
    return fail(Errc::invalid_request, "name the version, as in {}@3", name_.workspace);
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const json::Object request{{"version", *name_.version}, {"force", force_}};
    const auto made = CO_TRY(
        co_await broker.call("POST", workspace_route(name_.workspace) + "/rollback", request));
    CO_TRY(print(format("{}@{}\n", printable(name_.workspace), number_at(made, "version"))));
    co_return success;
  }

  VersionName name_;
  bool force_ = false;
};

class WorkspaceFork final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("W[@N]", into(origin_));
    syntax.operand("NEW", into_field(request_, "name"));
    syntax.details = R"(
Nothing is copied: the two share what they have in common, and change separately.

Examples:
  berth workspace fork app@3 experiment
  berth workspace fork sandbox:dev app      keep a sandbox's private workspace
)";
  }

  Async<Result<Exit>> run() override {
    request_["from"] = to_utf8(origin_.workspace);
    if (origin_.version) request_["fromVersion"] = *origin_.version;
    auto broker = CO_TRY(Broker::find());
    const auto made = CO_TRY(co_await broker.call("POST", "/v1/workspaces", request_));
    CO_TRY(print(printable(text_at(made, "name")) + "\n"));
    co_return success;
  }

  VersionName origin_;
  json::Object request_;
};

class WorkspaceRelease final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("W", into(workspace_));
    syntax.details = R"(
Another sandbox may then write to the workspace. The one that had the lease keeps
running, and what it saves from now on becomes side versions.

Example:
  berth workspace release app
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    CO_TRY(co_await broker.call("DELETE", workspace_route(workspace_) + "/lease"));
    co_return success;
  }

  std::string workspace_;
};

class WorkspaceRm final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand(
        "W[@N]", [this](const std::string& word) { return into(names_.emplace_back())(word); },
        Count::at_least_one);
    syntax.flag("-f,--force", force_, "Ask nothing, and ignore one that does not exist");
    syntax.details = R"(
W removes a workspace with all its versions, unless a sandbox uses it. W@N removes one
version other than the newest. On a terminal berth asks first.

Example:
  berth workspace rm experiment app@3
)";
  }

  Async<Result<Exit>> remove(Broker& broker, const VersionName& name) const {
    const std::string what = name.version ? format("{}@{}", name.workspace, *name.version)
                                          : format("{} and all its versions", name.workspace);
    if (!force_ && !confirm(format("Delete {} for good?", what))) co_return answer_is_no;
    const std::string route =
        workspace_route(name.workspace) + (name.version ? "/versions/" + name.number() : "");
    const auto removed = co_await broker.call("DELETE", route);
    const bool is_missing = !removed && (removed.error().code == Errc::workspace_not_found ||
                                         removed.error().code == Errc::not_found);
    if (!is_missing || !force_) CO_TRY(removed);
    co_return success;
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    co_return co_await for_each(names_,
                                [&](const VersionName& name) { return remove(broker, name); });
  }

  std::vector<VersionName> names_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> make_workspace_import() {
  return std::make_unique<WorkspaceImport>();
}

std::unique_ptr<Command> make_workspace_rollback() {
  return std::make_unique<WorkspaceRollback>();
}

std::unique_ptr<Command> make_workspace_fork() {
  return std::make_unique<WorkspaceFork>();
}

std::unique_ptr<Command> make_workspace_release() {
  return std::make_unique<WorkspaceRelease>();
}

std::unique_ptr<Command> make_workspace_rm() {
  return std::make_unique<WorkspaceRm>();
}

}  // namespace berth::cli
