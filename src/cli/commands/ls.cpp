#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

Row sandbox_row(const json::Object& sandbox) {
  return {text_at(sandbox, "name"), text_at(sandbox, "state"), text_at(sandbox, "provider"),
          text_at(sandbox, "image"), human_time(text_at(sandbox, "createdAt"))};
}

class Ls final : public Command {
  void describe(Syntax& syntax) override {
    syntax.option("--label", "K=V", into(labels_), "Only those with this label. May repeat");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Examples:
  berth ls
  berth ls --label team=web --json
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    std::string route = "/v1/sandboxes";
    for (const auto& label : labels_) route = with_query(route, "label", label);
    const auto items = CO_TRY(co_await broker.list(route));
    const Listing listing{{"NAME", "STATE", "PROVIDER", "IMAGE", "CREATED"}, sandbox_row};
    CO_TRY(print_listing(items, as_json_, listing));
    co_return success;
  }

  std::vector<std::string> labels_;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_ls() {
  return std::make_unique<Ls>();
}

}  // namespace berth::cli
