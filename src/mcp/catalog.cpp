#include "mcp/protocol.hpp"

// What a model reads about the tools. src/api/mcp carries them out.
namespace berth::mcp {
namespace {

struct Parameter {
  const char* name;
  const char* type;
  const char* description;
  bool is_required = false;
};

enum class Effect : std::uint8_t { reads, adds, changes };

json::Object tool(const char* name, Effect effect, const char* description,
                  std::initializer_list<Parameter> parameters) {
  json::Object properties;
  json::Array required;
  for (const Parameter& each : parameters) {
    properties[each.name] = json::Object{{"type", each.type}, {"description", each.description}};
    if (each.is_required) required.emplace_back(each.name);
  }
  return {{"name", name},
          {"description", description},
          {"inputSchema", json::Object{{"type", "object"},
                                       {"properties", std::move(properties)},
                                       {"required", std::move(required)},
                                       {"additionalProperties", false}}},
          {"annotations", json::Object{{"readOnlyHint", effect == Effect::reads},
                                       {"destructiveHint", effect == Effect::changes}}}};
}

constexpr Parameter file{"path", "string",
                         "Absolute, or from where a new shell starts, normally /workspace", true};
constexpr Parameter folder{"path", "string",
                           "Where to search, and where the pattern starts. Default /workspace"};
constexpr Parameter ignored{"include_ignored", "boolean", "Also search what .gitignore names"};

}  // namespace

const std::string_view instructions =
    "These tools work in a private Linux sandbox. Files in /workspace last and are versioned; "
    "/work is the home, for installs and caches; /tmp is emptied when the sandbox stops, as it "
    "does when idle. There is no internet unless the operator has granted it.";

const json::Array& tools() {
  using enum Effect;
  static const json::Array all{
      tool("shell", changes,
           "Run a bash command in the sandbox, and get its output and exit code. The directory, "
           "variables and functions carry over to the next call, even after an error or `exit`; "
           "`set` options do not. There is no terminal or input, so use flags such as -y. Use "
           "`background` for servers and long jobs; those end if no tool is used for a long time, "
           "normally 30 minutes. Long output loses its middle.",
           {{"command", "string", "One or more lines of bash", true},
            {"timeout_seconds", "integer", "It is killed after this. Default 50, at most 3600"},
            {"background", "boolean", "Return at once, with an id for the `process` tool"},
            {"reset", "boolean", "First forget the directory, variables and functions"}}),
      tool(
          "process", changes,
          "Work with background commands: list them, read one's output, write to its input, or "
          "kill it with all that it started.",
          {{"action", "string", "list, read, write or kill", true},
           {"id", "string", "From `shell`. For all but list"},
           {"offset", "integer",
            "read: where to go on from, as the last read said. -2000 is the last 2000 bytes"},
           {"wait_seconds", "integer", "read: wait this long for it to end. Default 0, at most 50"},
           {"input", "string", "write: the text, with any newline"},
           {"close", "boolean", "write: end its input afterwards"}}),
      tool("read_file", reads,
           "Read a text file, a page at a time, with line numbers. PNG, JPEG, GIF and WebP files "
           "are returned as images.",
           {file,
            {"line", "integer", "The first line to read. Default 1"},
            {"limit", "integer", "How many lines at most. Default 1000"}}),
      tool("write_file", changes, "Create or replace a file, and any folders that lead to it.",
           {file, {"content", "string", "The whole file", true}}),
      tool("edit_file", changes,
           "Replace exact text in a file. It changes nothing unless the text is there exactly "
           "once, so include enough of what surrounds it. Leave out the line numbers of read_file.",
           {file,
            {"old_text", "string", "With its indentation", true},
            {"new_text", "string", "What takes its place", true},
            {"replace_all", "boolean", "Replace every occurrence"}}),
      tool("glob", reads,
           "Find files, but not folders, by name. It leaves out .git, and what .gitignore names.",
           {{"pattern", "string",
             "Such as src/**/*.{ts,tsx}. With no slash, it matches at any depth", true},
            folder,
            ignored}),
      tool("grep", reads,
           "Search the text of files, and get PATH:LINE:TEXT for each match. It leaves out binary "
           "files, .git, and what .gitignore names.",
           {{"pattern", "string", "A Perl-compatible regular expression, for one line", true},
            {"path", "string", "A folder or a file. Default /workspace"},
            {"glob", "string", "Only files like this, from `path`: *.py, *.{c,h} or !*.md"},
            {"ignore_case", "boolean", "Default false"},
            {"context", "integer", "Lines to show before and after each match"},
            {"only_paths", "boolean", "List just the files that match"},
            ignored}),
      tool("preview_url", adds,
           "Get a link with which the user can open a web server that runs in the sandbox. It "
           "lasts a day. Start the server first, with `background`.",
           {{"port", "integer", "That the server listens on", true}}),
      tool("screenshot", reads,
           "See a page as the sandbox's own browser shows it, such as http://localhost:3000 or "
           "file:///workspace/index.html.",
           {{"url", "string", "http, https or file", true},
            {"width", "integer", "In pixels. Default 1280"},
            {"height", "integer", "In pixels. Default 800"}}),
      tool("checkpoint", adds,
           "Save /workspace as it is now, and get a version number for `diff` and `rollback`. Do "
           "this before a risky change.",
           {}),
      tool("diff", reads,
           "Show how /workspace has changed since a checkpoint, as a git patch. It leaves out "
           ".git, and only counts what .gitignore names.",
           {{"version", "integer", "Default: your last checkpoint"},
            {"path", "string", "Only this file or folder, even if it is ignored"}}),
      tool("rollback", changes,
           "Put /workspace back as it was at a checkpoint. Its present files are saved first, so "
           "this can be undone. That includes .git. Other folders, and what .berthignore names, "
           "are left alone. Restart any background command afterwards.",
           {{"version", "integer", "Default: your last checkpoint"}}),
  };
  return all;
}

}  // namespace berth::mcp
