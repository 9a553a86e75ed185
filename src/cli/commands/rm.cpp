#include <unistd.h>

#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

class Rm final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandboxes_), Count::any);
    syntax.option("--label", "K=V", into(labels_),
                  "In place of names: all with this label. May repeat");
    syntax.flag("-f,--force", force_,
                "Ask nothing, and go on if a sandbox is missing or cannot be saved");
    syntax.details = R"(
A named workspace is saved first, and stays; if that fails, the sandbox is kept. A
private workspace and snapshots go with their sandbox, so on a terminal berth asks
first.

Examples:
  berth rm dev build
  berth rm --label run=7
)";
  }

  [[nodiscard]] Result<> validate() const override {
    if (sandboxes_.empty() != labels_.empty()) return {};
    return fail(Errc::invalid_request, "give either a NAME, or --label");
  }

  Async<Result<Exit>> remove_labelled(Broker& broker) const {
    std::string route = "/v1/sandboxes";
    for (const auto& label : labels_) route = with_query(route, "label", label);
    if (!force_ && ::isatty(STDIN_FILENO) != 0) {
      const auto count = std::ssize(CO_TRY(co_await broker.list(route)));
      if (count > 0 &&
          !confirm(format("Remove {} for good?", counted(count, "sandbox", "sandboxes")))) {
        co_return answer_is_no;
      }
    }
    const auto reply =
        CO_TRY(co_await broker.call("DELETE", with_query(route, "force", force_ ? "true" : "")));
    Exit ending = success;
    for (const auto& item : array_at(reply, "items")) {
      const json::Object& result = object_of(item);
      print_notes(object_at(result, "commit"));
      if (flag_at(result, "removed")) {
        CO_TRY(print(printable(text_at(result, "name")) + "\n"));
      } else {
        warn(text_at(object_at(result, "error"), "detail"));
        ending = own_failure;
      }
    }
    co_return ending;
  }

  Async<Result<Exit>> remove(Broker& broker, const std::string& name) const {
    if (!force_ && ::isatty(STDIN_FILENO) != 0) {
      const auto sandbox = CO_TRY(co_await broker.call("GET", sandbox_route(name)));
      if (flag_at(sandbox, "privateWorkspace") &&
          !confirm(format("Remove {} and delete its files for good?", name))) {
        co_return answer_is_no;
      }
    }
    const auto removed = co_await broker.call(
        "DELETE", with_query(sandbox_route(name), "force", force_ ? "true" : ""));
    if (!removed && force_ && removed.error().code == Errc::sandbox_not_found) co_return success;
    print_notes(CO_TRY(removed));
    co_return success;
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    if (!labels_.empty()) co_return co_await remove_labelled(broker);
    co_return co_await for_each(sandboxes_,
                                [&](const std::string& name) { return remove(broker, name); });
  }

  std::vector<std::string> sandboxes_;
  std::vector<std::string> labels_;
  bool force_ = false;
};

}  // namespace

std::unique_ptr<Command> make_rm() {
  return std::make_unique<Rm>();
}

}  // namespace berth::cli
