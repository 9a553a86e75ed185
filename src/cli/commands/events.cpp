#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"

namespace berth::cli {
namespace {

std::string line_for(const json::Object& event) {
  std::string line =
      format("{}  {}  {}  {}", number_at(event, "id"), human_time(text_at(event, "time")),
             text_at(event, "type"), text_at(event, "sandbox"));
  for (const auto& [key, value] : event) {
    const bool is_detail = key != "id" && key != "time" && key != "type" && key != "owner";
    if (!is_detail || key.starts_with("sandbox")) continue;
    line += format(" {}={}", std::string_view(key),
                   value.is_string() ? text_at(event, key) : json::serialize(value));
  }
  return printable(trim(line));
}

class Events final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("NAME", into(sandbox_), Count::at_most_one);
    syntax.flag("-f,--follow", follows_, "Wait for new events, and print only those");
    syntax.option("--after", "ID", into(after_), "Begin after this event; 0 for the oldest");
    syntax.flag("--json", as_json_, "Print each as a line of JSON");
    syntax.details = R"(
Examples:
  berth events dev
  berth events --follow --after 1234 --json
)";
  }

  [[nodiscard]] Result<> print_line(std::string_view line) const {
    constexpr std::string_view field = "data: ";
    if (!line.starts_with(field)) return {};
    line.remove_prefix(field.size());
    const json::Value event = TRY(json::parse(line));
    return print((as_json_ ? printable(line) : line_for(object_of(event))) + "\n");
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    std::string route = with_query("/v1/events", "follow", follows_ ? "true" : "false");
    route = with_query(with_query(route, "after", after_), "sandbox", sandbox_);
    const auto client = CO_TRY(co_await broker.begin_download(route));
    for (std::string pending;;) {
      const std::string piece = CO_TRY(co_await client->read_some());
      if (piece.empty()) break;
      pending += piece;
      const std::size_t whole = pending.rfind('\n') + 1;
      for (const auto line : split(std::string_view(pending).substr(0, whole), '\n')) {
        CO_TRY(print_line(line));
      }
      pending.erase(0, whole);
    }
    if (!follows_) co_return success;
    co_return fail(Errc::unavailable, "the broker has stopped; go on with --after and the last id");
  }

  std::string sandbox_;
  std::string after_;
  bool follows_ = false;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_events() {
  return std::make_unique<Events>();
}

}  // namespace berth::cli
