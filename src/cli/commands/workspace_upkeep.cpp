#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/workspaces.hpp"

namespace berth::cli {
namespace {

// Asks the broker to do one thing to each workspace that is named, or to all.
class Upkeep : public Command {
 protected:
  explicit Upkeep(std::string_view action) : action_(action) {}

  void add_parameters(Syntax& syntax) {
    syntax.operand("W", into(workspaces_), Count::any);
    add_json_flag(syntax, as_json_);
  }

  [[nodiscard]] virtual std::string text_of(const json::Object& report) const = 0;

  json::Object request;

 private:
  Async<Result<Exit>> run() final {
    auto broker = CO_TRY(Broker::find());
    const bool does_all = workspaces_.empty();
    if (does_all) {
      for (const auto& item : CO_TRY(co_await broker.list("/v1/workspaces?all=true"))) {
        workspaces_.push_back(text_at(object_of(item), "name"));
      }
    }
    json::Array reports;
    const Exit ending =
        co_await for_each(workspaces_, [&](const std::string& name) -> Async<Result<Exit>> {
          auto report = co_await broker.call(
              "POST", format("{}/{}", workspace_route(name), action_), request);
          if (!report && does_all && report.error().code == Errc::workspace_not_found)
            co_return success;
          if (!report) co_return fail(report.error().code, "{}: {}", name, report.error().message);
          if (!as_json_) CO_TRY(print(format("{}: {}", printable(name), text_of(*report))));
          (*report)["workspace"] = to_utf8(name);
          reports.emplace_back(*report);
          co_return report->contains("ok") && !flag_at(*report, "ok") ? answer_is_no : success;
        });
    if (as_json_) CO_TRY(print(indented_json(reports)));
    co_return ending;
  }

  std::string_view action_;
  std::vector<std::string> workspaces_;
  bool as_json_ = false;
};

class Gc final : public Upkeep {
 public:
  Gc() : Upkeep("gc") {}

 private:
  void describe(Syntax& syntax) override {
    const auto take_count = [this](const std::string& word) -> Result<> {
      const auto count = parse_number<std::int32_t>(word);
      if (!(count > 0)) return fail(Errc::invalid_request, "write a whole number above zero");
      request["keepVersions"] = *count;
      return {};
    };
    const auto take_age = [this](const std::string& word) -> Result<> {
      const auto age = parse_duration(word);
      if (!age) return fail(Errc::invalid_request, "write a duration such as 0, 12h or 7d");
      request["keepForMs"] = age->count();
      return {};
    };
    syntax.option("--keep-versions", "N", take_count, "Keep the newest N (default 100)");
    syntax.option("--keep-for", "TIME", take_age, "Keep those younger than this (default 30d)");
    add_parameters(syntax);
    syntax.details = R"(
A version goes only if it is beyond both limits. The newest, side versions, and those
that sandboxes have always stay. The broker does this by itself every hour, with the
limits in berth.yaml. Sandboxes can go on saving meanwhile.

Examples:
  berth workspace gc
  berth workspace gc app --keep-versions 1 --keep-for 0
)";
  }

  [[nodiscard]] std::string text_of(const json::Object& report) const override {
    return format(
        "dropped {}, freed {}, {} stored{}\n",
        counted(number_at(report, "removedVersions"), "version", "versions"),
        human_size(number_at(report, "freedBytes")), human_size(number_at(report, "storedBytes")),
        flag_at(report, "finished") ? "" : "; some was in use, and is left for next time");
  }
};

class Verify final : public Upkeep {
 public:
  Verify() : Upkeep("verify") {}

 private:
  void describe(Syntax& syntax) override {
    add_parameters(syntax);
    syntax.details = R"(
Reads every stored byte. berth exits with 1 if any is damaged. To mend it, save the same
files again, with `berth workspace import` or `berth checkpoint --full`, and then run
`berth workspace gc`.

Example:
  berth workspace verify app
)";
  }

  [[nodiscard]] std::string text_of(const json::Object& report) const override {
    std::string text = format("{}, {}, {}\n", flag_at(report, "ok") ? "ok" : "DAMAGED",
                              counted(number_at(report, "versions"), "version", "versions"),
                              human_size(number_at(report, "storedBytes")));
    for (const auto& damage : texts_at(report, "damagedPacks")) {
      text += format("  {}\n", printable(damage));
    }
    for (const auto& element : array_at(report, "damagedVersions")) {
      const json::Object& damage = object_of(element);
      text += format("  version {}: {}\n", number_at(damage, "version"),
                     printable(text_at(damage, "detail")));
    }
    return text;
  }
};

}  // namespace

std::unique_ptr<Command> make_workspace_gc() {
  return std::make_unique<Gc>();
}

std::unique_ptr<Command> make_workspace_verify() {
  return std::make_unique<Verify>();
}

}  // namespace berth::cli
