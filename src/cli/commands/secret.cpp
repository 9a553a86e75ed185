#include <unistd.h>

#include "base/defer.hpp"
#include "base/encoding.hpp"
#include "base/install.hpp"
#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/terminal.hpp"

namespace berth::cli {
namespace {

struct Scope {
  bool is_deployments = false;
  std::string agent;

  void add_options(Syntax& syntax) {
    syntax.flag("--deployment", is_deployments, "The one that every member's sandboxes may name");
    syntax.option("--agent", "NAME", into(agent),
                  "The one that only this agent's sandboxes may name");
  }

  [[nodiscard]] std::string route_of(const std::string& name) const {
    const std::string route = with_query("/v1/secrets/" + percent_encode(name), "agent", agent);
    return with_query(route, "scope", is_deployments ? "deployment" : "");
  }
};

Result<std::string> ask_unseen(const std::string& name) {
  const Defer end_line([] { print_to_stderr("\n"); });
  const RawMode unseen;
  print_to_stderr(format("Value of {}: ", printable(name)));
  std::string typed;
  for (char key = 0; TRY(read_some(STDIN_FILENO, {&key, 1})) == 1 && key != '\r' && key != '\n';) {
    if (key == '\x03' || key == '\x04') return fail(Errc::invalid_request, "nothing was set");
    const bool erases = key == '\x7F' || key == '\b';
    if (!erases) typed += key;
    if (erases && !typed.empty()) typed.pop_back();
  }
  return typed;
}

class SecretSet final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(name_));
    syntax.operand("VALUE", into(value_), Count::at_most_one);
    syntax.flag("--from-env", is_from_env_, "Take the value from your own variable NAME");
    syntax.option("--host", "HOST[:PORT]", into_list(request_, "hosts"),
                  "Give it only to this host. May repeat");
    syntax.option("--header", "NAME", into_field(request_, "header"),
                  "In this header (default Authorization and X-Api-Key)");
    syntax.option("--username", "USER", into_field(request_, "username"),
                  "Sign in with it as this user, as git needs");
    scope_.add_options(syntax);
    syntax.details = R"(
Without VALUE, which other users of this machine could see, it is read from standard
input. A sandbox gets it as a variable if it is created with --secret NAME. With --host
that variable is a placeholder, and the broker puts the value into HTTPS requests.
A new value without --host stays bound as the old one was.

Examples:
  berth secret set NPM_TOKEN < token.txt
  berth secret set GIT_TOKEN --from-env --host git.example.com --username oauth2
)";
  }

  [[nodiscard]] Result<> validate() const override {
    if (is_from_env_ && !value_.empty())
      return fail(Errc::invalid_request, "give a VALUE or --from-env, not both");
    if (!name_.contains('=')) return {};
    return fail(Errc::invalid_request,
                "write the name alone, and give the value on standard input");
  }

  [[nodiscard]] Result<std::string> value() const {
    if (!value_.empty()) return value_;
    if (is_from_env_) {
      if (auto value = environment_variable(name_.c_str())) return *value;
      return fail(Errc::invalid_request, "the variable {} is not set; export it first",
                  quote(name_));
    }
    if (::isatty(STDIN_FILENO) != 0) return ask_unseen(name_);
    std::string piped = TRY(read_all(STDIN_FILENO, mib));
    // A file of several lines, such as a key, keeps its last line's end.
    if (piped.find('\n') + 1 == piped.size()) piped.erase(piped.find_last_not_of("\r\n") + 1);
    return piped;
  }

  Async<Result<Exit>> run() override {
    request_["value"] = json::from_bytes(CO_TRY(value()));
    auto broker = CO_TRY(Broker::find());
    CO_TRY(co_await broker.call("PUT", scope_.route_of(name_), request_));
    CO_TRY(print(name_ + "\n"));
    co_return success;
  }

  std::string name_;
  std::string value_;
  json::Object request_;
  bool is_from_env_ = false;
  Scope scope_;
};

Row secret_row(const json::Object& secret) {
  const auto hosts = texts_at(secret, "hosts");
  return {text_at(secret, "name"),
          secret.contains("agent") ? "agent " + text_at(secret, "agent") : text_at(secret, "scope"),
          hosts.empty() ? "-" : join(hosts, ","),
          secret.contains("username") ? text_at(secret, "username") : "-",
          human_time(text_at(secret, "updatedAt"))};
}

class SecretLs final : public Command {
  void describe(Syntax& syntax) override {
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Values are never shown.

Example:
  berth secret ls
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto items = CO_TRY(co_await broker.list("/v1/secrets"));
    CO_TRY(print_listing(items, as_json_,
                         {{"NAME", "SCOPE", "HOSTS", "USERNAME", "UPDATED"}, secret_row}));
    co_return success;
  }

  bool as_json_ = false;
};

class SecretRm final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(names_), Count::at_least_one);
    scope_.add_options(syntax);
    syntax.details = R"(
Commands that are running keep a value that they were given.

Example:
  berth secret rm NPM_TOKEN
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    co_return co_await for_each(names_, [&](const std::string& name) -> Async<Result<Exit>> {
      CO_TRY(co_await broker.call("DELETE", scope_.route_of(name)));
      co_return success;
    });
  }

  std::vector<std::string> names_;
  Scope scope_;
};

}  // namespace

std::unique_ptr<Command> make_secret_set() {
  return std::make_unique<SecretSet>();
}

std::unique_ptr<Command> make_secret_ls() {
  return std::make_unique<SecretLs>();
}

std::unique_ptr<Command> make_secret_rm() {
  return std::make_unique<SecretRm>();
}

}  // namespace berth::cli
