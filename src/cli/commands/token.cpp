#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/outcome.hpp"

namespace berth::cli {
namespace {

std::string token_route(const std::string& name) {
  return "/v1/tokens/" + percent_encode(name);
}

Row member_row(const json::Object& member) {
  return {text_at(member, "name") + (flag_at(member, "revoked") ? " (half revoked)" : ""),
          format("{}/{}", number_at(member, "sandboxes"),
                 number_at(object_at(member, "quotas"), "sandboxes")),
          human_time(text_at(member, "createdAt")), summary_of_grant(object_at(member, "egress"))};
}

// The token alone goes to standard output, for a script to keep.
Result<> print_token(const json::Object& member, bool as_json) {
  if (as_json) return print(indented_json(member));
  warn(format("this is SANDBOX_BROKER_TOKEN for {}; it cannot be shown again",
              text_at(member, "name")));
  return print(printable(text_at(member, "token")) + "\n");
}

class TokenCreate final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into_field(request_, "name"));
    add_member_options(syntax, request_);
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
A member sees and touches only its own sandboxes, workspaces, agents, images and secrets.

Example:
  berth token create ci --max-sandboxes 500 --egress '*.example.com'
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    CO_TRY(print_token(CO_TRY(co_await broker.call("POST", "/v1/tokens", request_)), as_json_));
    co_return success;
  }

  json::Object request_;
  bool as_json_ = false;
};

class TokenSet final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(name_));
    add_member_options(syntax, request_);
    syntax.flag("--add", adds_, "Keep what the ceiling allows already");
    syntax.details = R"(
Prints the member's terms. What is not given stays as it is. --egress replaces the
ceiling, and grants that the member chose are cut down to it at once. `default` takes
away a quota on a sandbox's size.

Example:
  berth token set ci --memory-mib 8192 --egress off
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const std::string route = with_query(token_route(name_), "add", adds_ ? "true" : "");
    CO_TRY(print(indented_json(CO_TRY(co_await broker.call("PATCH", route, request_)))));
    co_return success;
  }

  std::string name_;
  json::Object request_;
  bool adds_ = false;
};

class TokenLs final : public Command {
  void describe(Syntax& syntax) override {
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Examples:
  berth token ls
  berth --owner ci ls
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto items = CO_TRY(co_await broker.list("/v1/tokens"));
    CO_TRY(print_listing(items, as_json_,
                         {{"NAME", "SANDBOXES", "CREATED", "EGRESS CEILING"}, member_row}));
    co_return success;
  }

  bool as_json_ = false;
};

class TokenRotate final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(name_));
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
The member keeps all that it owns. The old token, the calls under way with it, and the
member's preview URLs stop working.

Example:
  berth token rotate ci
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    CO_TRY(print_token(CO_TRY(co_await broker.call("POST", token_route(name_) + "/rotate")),
                       as_json_));
    co_return success;
  }

  std::string name_;
  bool as_json_ = false;
};

class TokenRevoke final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(name_));
    syntax.flag("-f,--force", force_, "Do not ask on a terminal");
    syntax.details = R"(
Destroys the member's sandboxes, workspaces, agents, images and secrets. This cannot be
undone. To keep them and replace only the token, use `berth token rotate`.

Example:
  berth token revoke ci
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto member = CO_TRY(co_await broker.call("GET", token_route(name_)));
    warn(format(
        "revoking {} destroys its {}, and all its files, images and secrets; this cannot be undone",
        name_, counted(number_at(member, "sandboxes"), "sandbox", "sandboxes")));
    if (!force_ && !confirm("Go on?")) co_return answer_is_no;
    CO_TRY(co_await broker.call("DELETE", token_route(name_)));
    co_return success;
  }

  std::string name_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> make_token_create() {
  return std::make_unique<TokenCreate>();
}

std::unique_ptr<Command> make_token_set() {
  return std::make_unique<TokenSet>();
}

std::unique_ptr<Command> make_token_ls() {
  return std::make_unique<TokenLs>();
}

std::unique_ptr<Command> make_token_rotate() {
  return std::make_unique<TokenRotate>();
}

std::unique_ptr<Command> make_token_revoke() {
  return std::make_unique<TokenRevoke>();
}

}  // namespace berth::cli
