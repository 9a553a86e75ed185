#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"

namespace berth::cli {
namespace {

class Fork final : public Command {
  void describe(Syntax& syntax) override {
    const auto into_count = [this](const std::string& word) -> Result<> {
      const auto count = parse_number<std::int32_t>(word).value_or(0);
      if (count <= 0) return fail(Errc::invalid_request, "write a whole number above zero");
      request_["count"] = count;
      return {};
    };
    syntax.operand("NAME", into(sandbox_));
    syntax.operand("NEW", into(names_), Count::any);
    syntax.option("--count", "N", into_count, "Make this many, with names of berth's choosing");
    syntax.option("--snapshot", "ID", into_field(request_, "snapshot"),
                  "From this snapshot, not from the files as they are now");
    syntax.option("--label", "K=V", into_labels(request_), "Add a label to each. May repeat");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Each fork has the sandbox's settings and files, but not its processes, and a private
workspace. Prints their names. They start on first use.

Examples:
  berth fork dev try-1 try-2
  berth fork dev --count 100 --label run=7
)";
  }

  [[nodiscard]] Result<> validate() const override {
    if (names_.empty() == request_.contains("count")) return {};
    return fail(Errc::invalid_request, "give either names for the forks, or --count");
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    json::Array names;
    for (const std::string& name : names_) names.push_back(json::from_bytes(name));
    if (!names.empty()) request_["names"] = std::move(names);
    const auto reply =
        CO_TRY(co_await broker.call("POST", sandbox_route(sandbox_) + "/fork", request_));
    const json::Array& forks = array_at(reply, "items");
    std::string lines;
    for (const auto& fork : forks) lines += printable(text_at(object_of(fork), "name")) + "\n";
    CO_TRY(print(as_json_ ? indented_json(forks) : lines));
    co_return success;
  }

  std::string sandbox_;
  std::vector<std::string> names_;
  json::Object request_;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_fork() {
  return std::make_unique<Fork>();
}

}  // namespace berth::cli
