#include "cli/up/opencode.hpp"

#include <array>

#include "base/files.hpp"
#include "base/process.hpp"

namespace berth::cli::up {
namespace {

constexpr const char* help_script = "command -v opencode >/dev/null && exec opencode --help 2>&1";

Result<std::string> local_help() {
  const auto null = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  Pipe output = TRY(make_pipe());
  const std::array<std::string, 3> argv{"/bin/sh", "-c", help_script};
  const pid_t child = TRY(spawn(argv, passed_on({"PATH", "HOME"}),
                                std::array{null.get(), output.write.get(), null.get()}));
  output.write.reset();
  auto help = read_all(output.read.get(), mib);
  output.read.reset();
  ignore(wait_for_child(child));  // It fails once a TLS connection has had SIGCHLD ignored.
  return help;
}

}  // namespace

Async<std::string> opencode_command(Broker& broker, const std::string& sandbox,
                                    const std::string& url) {
  std::string help = local_help().value_or("");
  if (help.empty()) {
    const json::Object request{{"command", help_script}};
    const auto reply = co_await broker.call("POST", sandbox_route(sandbox) + "/exec", request);
    help = reply ? text_at(*reply, "stdout") : "";
  }
  const bool only_attaches = help.contains("opencode attach") && !help.contains("--server ");
  co_return format("opencode {} {}", only_attaches ? "attach" : "--server", url);
}

}  // namespace berth::cli::up
