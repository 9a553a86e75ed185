#include <unistd.h>

#include "base/files.hpp"
#include "base/install.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"

namespace berth::cli {
namespace {

// BROWSER is how an editor's remote terminal reaches the desktop, so it needs no display.
std::optional<std::string> browser() {
  if (const auto list = environment_variable("BROWSER"))
    return std::string(split(*list, ':').front());
  if (environment_variable("DISPLAY") || environment_variable("WAYLAND_DISPLAY")) return "xdg-open";
  return std::nullopt;
}

// It is not waited for: a browser that was not running returns only when it is closed.
Result<> open_with(const std::string& program, const std::string& url) {
  const UniqueFd nothing = TRY(open_at(AT_FDCWD, "/dev/null", O_RDWR));
  const std::vector<std::string> argv{"/usr/bin/env", program, url};
  const std::array fds{nothing.get(), nothing.get(), nothing.get()};
  TRY(spawn(argv, own_environment(), fds));
  return {};
}

class Console final : public Command {
  void describe(Syntax& syntax) override {
    syntax.flag("--no-open", only_prints_, "Only print the link");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Prints a link that signs you in, and opens it with $BROWSER or xdg-open. The link works
once, within five minutes. A private broker opens a port for it; after a restart, run
this again.

Example:
  berth console
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto ticket = CO_TRY(co_await broker.call("POST", "/v1/session/tickets"));
    std::string base = ticket.contains("brokerUrl") ? text_at(ticket, "brokerUrl") : broker.url();
    while (base.ends_with('/')) base.pop_back();
    if (!base.starts_with("http://") && !base.starts_with("https://")) {
      co_return fail(
          Errc::unsupported,
          "a browser cannot reach {}; put an address that it can in berth.yaml, as console_url",
          quote(base));
    }
    const std::string url = format("{}/console/#/sign-in/{}", base, text_at(ticket, "ticket"));
    const json::Object view{{"url", url}, {"expiresAt", text_at(ticket, "expiresAt")}};
    CO_TRY(print(as_json_ ? indented_json(view) : printable(url) + "\n"));
    if (only_prints_ || as_json_) co_return success;
    if (const auto program = browser()) {
      CO_TRY(open_with(*program, url));
    } else {
      warn("there is no display here; open that link in a browser within five minutes");
    }
    co_return success;
  }

  bool only_prints_ = false;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_console() {
  return std::make_unique<Console>();
}

}  // namespace berth::cli
