#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/fd.hpp"
#include "base/install.hpp"
#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

using Words = std::span<const std::string>;

struct Entry {
  std::string_view name;  // One word, or a group and a word.
  std::string_view summary;
  std::unique_ptr<Command> (*make)();
};

constexpr auto entries = std::to_array<Entry>({
    {"run", "Run a command in a sandbox of its own", make_run},
    {"create", "Get or create a sandbox that lasts", make_create},
    {"exec", "Run a command in a sandbox", make_exec},
    {"shell", "Open a shell in a sandbox", make_shell},
    {"up", "Start a development machine, with SSH and forwarded ports", make_up},
    {"ps", "List a sandbox's commands", make_ps},
    {"logs", "Print a background command's output", make_logs},
    {"kill", "End or signal commands", make_kill},
    {"cp", "Copy files and folders in and out", make_cp},
    {"ls", "List sandboxes", make_ls},
    {"inspect", "Describe a sandbox", make_inspect},
    {"checkpoint", "Save a sandbox's files as a version", make_checkpoint},
    {"start", "Start or wake sandboxes now", make_start},
    {"stop", "Save sandboxes and stop their machines", make_stop},
    {"pause", "Freeze sandboxes, keeping their processes", make_pause},
    {"keepalive", "Put off sandboxes' idle stop", make_keepalive},
    {"snapshot", "Take, list or remove a sandbox's snapshots", make_snapshot},
    {"fork", "Make new sandboxes with a sandbox's files", make_fork},
    {"events", "Print what has happened to sandboxes", make_events},
    {"message", "Add a message to a sandbox's /history", make_message},
    {"attach", "Add files to a sandbox's /files", make_attach},
    {"rm", "Remove sandboxes, with their private workspaces", make_rm},
    {"egress", "Show, grant or log where a sandbox may connect", make_egress},
    {"port", "Forward a local port to a sandbox's", make_port},
    {"preview", "Print a URL for a web server in a sandbox", make_preview},
    {"console", "Open the web console, signed in", make_console},
    {"mcp", "Give an MCP client a sandbox, over standard input and output", make_mcp},
    {"e2b env", "Print the variables that point the E2B SDKs at the broker", make_e2b_env},
    {"workspace import", "Save a folder as a version", make_workspace_import},
    {"workspace export", "Write a version to a folder", make_workspace_export},
    {"workspace ls", "List workspaces, or the files of a version", make_workspace_ls},
    {"workspace cat", "Print a file of a version", make_workspace_cat},
    {"workspace log", "List a workspace's versions", make_workspace_log},
    {"workspace diff", "Show how two versions differ", make_workspace_diff},
    {"workspace rollback", "Make an old version the newest", make_workspace_rollback},
    {"workspace fork", "Start a workspace from a version of another", make_workspace_fork},
    {"workspace release", "Take the lease from a workspace's writer", make_workspace_release},
    {"workspace rm", "Remove workspaces or versions", make_workspace_rm},
    {"workspace gc", "Drop old versions and free their space", make_workspace_gc},
    {"workspace verify", "Check that every version is whole", make_workspace_verify},
    {"compile", "Show the sandbox that an agent's file asks for", make_compile},
    {"deploy", "Build an agent's environment, and put its profile to use", make_deploy},
    {"build ls", "List builds", make_build_ls},
    {"build logs", "Print a build's log", make_build_logs},
    {"build cancel", "Give up builds", make_build_cancel},
    {"agent ls", "List agents", make_agent_ls},
    {"agent set", "Set an agent's policies, or turn its prebuilds on or off", make_agent_set},
    {"agent prebuild", "Make an agent's prebuild again now", make_agent_prebuild},
    {"agent changes", "List the changes that wait for review", make_agent_changes},
    {"agent diff", "Show a change that waits for review", make_agent_diff},
    {"agent approve", "Accept changes", make_agent_approve},
    {"agent reject", "Discard changes", make_agent_reject},
    {"agent rm", "Remove agents, with their profiles, memory and skills", make_agent_rm},
    {"image import", "Import an image from a folder or a tar", make_image_import},
    {"image build", "Build an image from a Dockerfile", make_image_build},
    {"image pull", "Pull an image from a registry", make_image_pull},
    {"image ls", "List images", make_image_ls},
    {"image rm", "Remove images", make_image_rm},
    {"secret set", "Store a secret for sandboxes to use", make_secret_set},
    {"secret ls", "List secrets", make_secret_ls},
    {"secret rm", "Remove secrets", make_secret_rm},
    {"token create", "Add a member, and print its token", make_token_create},
    {"token ls", "List members", make_token_ls},
    {"token set", "Change a member's quotas or egress ceiling", make_token_set},
    {"token rotate", "Replace a member's token", make_token_rotate},
    {"token revoke", "Remove a member, with all that it owns", make_token_revoke},
    {"store status", "Say where the packs are, and whether that works", make_store_status},
    {"store move", "Move the packs to S3, or back", make_store_move},
    {"store claim", "Use a store that the broker has refused", make_store_claim},
    {"backup", "Copy a running broker to a file", make_backup},
    {"restore", "Make a new broker's home from a backup", make_restore},
    {"providers", "List the providers, and what each can do here", make_providers},
    {"setup", "Fetch what a provider needs, such as a kernel for VMs", make_setup},
    {"doctor", "Find out why sandboxes do not work", make_doctor},
    {"check", "Prove that sandboxes are isolated", make_check},
    {"daemon start", "Start the private broker", make_daemon_start},
    {"daemon status", "Say whether the broker is running", make_daemon_status},
    {"daemon stop", "Stop the private broker", make_daemon_stop},
});

constexpr std::string_view introduction = R"(
Examples:
  berth run -- python3 -c 'print(6 * 7)'
  berth create dev && berth cp . dev:src && berth exec dev -- make -C src

berth uses the broker at SANDBOX_BROKER_URL, with SANDBOX_BROKER_TOKEN. With neither
set, it starts a private broker, which keeps its data in BERTH_HOME. With
`berth --owner MEMBER COMMAND` the operator acts on a member's things.
)";

// `group` is "image " or the like, or empty for all commands.
std::string overview(std::string_view group) {
  std::string text = format("Usage: berth {}COMMAND [ARGUMENTS]\n\nCommands:\n", group);
  for (const auto& [name, summary, make] : entries) {
    if (name.starts_with(group))
      text += format("  {:<19} {}\n", name.substr(group.size()), summary);
  }
  if (group.empty()) text += introduction;
  return text + format("\nSee `berth {}COMMAND --help` for more.\n", group);
}

Exit misused(std::string_view problem, std::string_view topic) {
  warn(problem);
  print_to_stderr(format("See `berth {}--help`.\n", topic));
  return usage_error;
}

Exit settle(const Result<Exit>& ending) {
  if (!ending) warn(ending.error().message);
  return ending.value_or(own_failure);
}

Exit show(std::string_view text) {
  const auto printed = print(text);
  return printed ? success : settle(Failure(printed.error()));
}

Async<> run_to_end(Command& command, Exit& ending) {
  ending = settle(co_await command.run());
}

Exit invoke(const Entry& entry, Words words) {
  const auto command = entry.make();
  Syntax syntax;
  command->describe(syntax);
  const auto parsed = parse(syntax, words);
  if (parsed == Parsed::help_wanted) return show(help_text(entry.name, entry.summary, syntax));
  const auto valid = parsed ? command->validate() : Failure(parsed.error());
  if (!valid) return misused(valid.error().message, format("{} ", entry.name));

  Exit ending = own_failure;
  async::run(run_to_end(*command, ending));
  return ending;
}

Exit dispatch(const std::string& group, Words words) {
  if (words.empty()) {
    print_to_stderr(overview(group));
    return usage_error;
  }
  const std::string& word = words.front();
  if (word == "--help" || word == "-h") return show(overview(group));

  std::vector<std::string_view> known;
  for (const Entry& entry : entries) {
    if (!entry.name.starts_with(group)) continue;
    known.push_back(split(entry.name.substr(group.size()), ' ').front());
    if (known.back() != word) continue;
    if (entry.name == group + word) return invoke(entry, words.subspan(1));
    return dispatch(group + word + " ", words.subspan(1));
  }
  return misused(format("unknown command {}{}", quote(group + word), suggestion(word, known)),
                 group);
}

Exit start(std::vector<std::string> words) {
  if (!words.empty() && words.front() == "--version") return show(format("berth {}\n", version()));
  if (constexpr std::string_view flag = "--owner";
      !words.empty() && split(words.front(), '=').front() == flag) {
    const bool is_joined = words.front() != flag;
    if (words.size() < 2) return misused("write `berth --owner MEMBER COMMAND`", "");
    Broker::act_for(is_joined ? words[0].substr(flag.size() + 1) : words[1]);
    words.erase(words.begin(), words.begin() + (is_joined ? 1 : 2));
  }
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  return dispatch("", words);
}

// Otherwise the broker's socket could get one of these numbers, and with it a command's output.
void fill_closed_standard_fds() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) ignore(::open("/dev/null", O_RDWR));
  }
}

}  // namespace
}  // namespace berth::cli

int main(int argc, char** argv) {
  using namespace berth::cli;
  fill_closed_standard_fds();
  std::signal(SIGPIPE, SIG_IGN);  // A lost broker gets a message. Only lost output ends quietly.
  const Exit ending = start({argv + std::min(argc, 1), argv + argc});
  if (ending.signal != 0) die_of(ending.signal);
  return ending.code;
}
