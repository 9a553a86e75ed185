#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"

namespace berth::cli {
namespace {

class E2bEnv final : public Command {
  void describe(Syntax& syntax) override {
    add_json_flag(syntax, as_json_);
    syntax.details = R"sh(
The key is your token in another form, so keep it as secret. A private broker opens a
port for the SDKs, and gets another when it next starts.

Example:
  eval "$(berth e2b env)" && node my-e2b-program.js
)sh";
  }

  Async<Result<Exit>> run() override {
    if (Broker::acts_for_member()) {
      co_return fail(Errc::invalid_request,
                     "the key would be the operator's; run this with the member's own token");
    }
    auto broker = CO_TRY(Broker::find());
    const auto reply = CO_TRY(co_await broker.call("POST", "/v1/e2b"));
    print_notes(reply);
    const Endpoint& endpoint = broker.endpoint();
    if (!endpoint.prefix.empty())
      warn("the SDKs drop the URL's path from signed URLs, which will not work");
    std::string url = endpoint.socket_path.empty() ? endpoint.url : text_at(reply, "url");
    while (url.ends_with('/')) url.pop_back();

    const json::Object variables{{"E2B_API_KEY", "e2b_" + to_hex(endpoint.token)},
                                 {"E2B_API_URL", url},
                                 {"E2B_SANDBOX_URL", url},
                                 {"E2B_VOLUME_API_URL", url}};
    std::string lines;
    for (const auto& [name, value] : variables)
      lines += format("export {}={}\n", std::string_view(name), shell_word(value.get_string()));
    CO_TRY(print(as_json_ ? indented_json(variables) : lines));
    co_return success;
  }

  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_e2b_env() {
  return std::make_unique<E2bEnv>();
}

}  // namespace berth::cli
