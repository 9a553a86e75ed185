#include <algorithm>

#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/outcome.hpp"

namespace berth::cli {
namespace {

Row decision_row(const json::Object& decision) {
  return {human_time(text_at(decision, "lastAt")), text_at(decision, "verdict"),
          std::to_string(number_at(decision, "count")), text_at(decision, "detail")};
}

class Egress final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    syntax.operand("off|open|allow|log", into(action_), Count::at_most_one);
    syntax.operand("HOST[:PORT]", into(hosts_), Count::any);
    syntax.flag("--add", adds_, "Keep what is allowed already");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
With only a NAME, prints the grant. A new one replaces it, and takes effect at once. A
host is a name, *.name, an address or a CIDR range. Private ranges, and the broker's own
host, stay closed unless their addresses are listed, also under `open`.

Examples:
  berth egress dev allow example.com '*.example.com:443'
  berth egress dev allow git.corp 10.2.0.7 --add
  berth egress dev log
)";
  }

  [[nodiscard]] Result<> validate() const override {
    constexpr std::array<std::string_view, 4> actions{"off", "open", "allow", "log"};
    if (!action_.empty() && std::ranges::count(actions, action_) == 0) {
      return fail(Errc::invalid_request, "write off, open, allow or log after the name, not {}{}",
                  quote(action_), suggestion(action_, actions));
    }
    if (action_ == "allow" && hosts_.empty())
      return fail(Errc::invalid_request, "name the hosts to allow");
    if (action_ != "allow" && action_ != "open" && (adds_ || !hosts_.empty())) {
      return fail(Errc::invalid_request, "hosts and --add go only with allow and open");
    }
    return {};
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const std::string route = sandbox_route(sandbox_) + "/egress";
    if (action_ == "log") {
      const auto items = CO_TRY(co_await broker.list(route + "/log"));
      CO_TRY(
          print_listing(items, as_json_, {{"LAST", "VERDICT", "COUNT", "DETAIL"}, decision_row}));
      co_return success;
    }
    std::optional<json::Object> wanted;
    if (!action_.empty()) {
      wanted = {{"mode", action_}};
      for (const std::string& hosts : hosts_) add_hosts(*wanted, hosts);
    }
    const auto grant = CO_TRY(co_await broker.call(
        wanted ? "PUT" : "GET", with_query(route, "add", adds_ ? "true" : ""), wanted));
    CO_TRY(print(as_json_ ? indented_json(grant) : printable(summary_of_grant(grant)) + "\n"));
    co_return success;
  }

  std::string sandbox_;
  std::string action_;
  std::vector<std::string> hosts_;
  bool adds_ = false;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_egress() {
  return std::make_unique<Egress>();
}

}  // namespace berth::cli
