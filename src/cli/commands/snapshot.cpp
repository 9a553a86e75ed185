#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"

namespace berth::cli {
namespace {

Row snapshot_row(const json::Object& snapshot) {
  return {text_at(snapshot, "id"),
          format("{}@{}", text_at(snapshot, "workspace"), number_at(snapshot, "version")),
          human_time(text_at(snapshot, "createdAt"))};
}

class Snapshot final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_));
    syntax.flag("--ls", lists_, "List the sandbox's snapshots instead");
    syntax.option("--rm", "ID", into(doomed_), "Remove this snapshot instead. May repeat");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Keeps the sandbox's files as they are now, for `berth fork --snapshot`, and prints
the snapshot's id. It lasts until it or the sandbox is removed.

Example:
  id=$(berth snapshot dev)
  berth fork dev try-1 try-2 --snapshot $id
)";
  }

  [[nodiscard]] Result<> validate() const override {
    if (lists_ && !doomed_.empty())
      return fail(Errc::invalid_request, "give --ls or --rm, not both");
    return {};
  }

  static Async<Result<Exit>> remove(Broker& broker, std::string route) {
    CO_TRY(co_await broker.call("DELETE", route));
    co_return success;
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const std::string route = sandbox_route(sandbox_) + "/snapshots";
    if (!doomed_.empty()) {
      co_return co_await for_each(doomed_, [&](const std::string& id) {
        return remove(broker, format("{}/{}", route, percent_encode(id)));
      });
    }
    if (lists_) {
      const auto items = CO_TRY(co_await broker.list(route));
      CO_TRY(print_listing(items, as_json_, {{"ID", "VERSION", "CREATED"}, snapshot_row}));
      co_return success;
    }
    const auto snapshot = CO_TRY(co_await broker.call("POST", route));
    CO_TRY(print(as_json_ ? indented_json(snapshot) : printable(text_at(snapshot, "id")) + "\n"));
    co_return success;
  }

  std::string sandbox_;
  std::vector<std::string> doomed_;
  bool lists_ = false;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_snapshot() {
  return std::make_unique<Snapshot>();
}

}  // namespace berth::cli
