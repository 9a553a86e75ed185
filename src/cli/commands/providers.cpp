#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"

namespace berth::cli {
namespace {

std::string yes_or_no(bool value) {
  return value ? "yes" : "no";
}

Row provider_row(const json::Object& provider) {
  const json::Object& capabilities = object_at(provider, "capabilities");
  const auto settings = texts_at(capabilities, "settings");
  const std::int64_t cap = number_at(capabilities, "maxLifetimeMs");
  return {text_at(provider, "name"),
          yes_or_no(flag_at(provider, "default")),
          yes_or_no(flag_at(provider, "available")),
          text_at(capabilities, "isolation"),
          text_at(capabilities, "egressPath"),
          yes_or_no(flag_at(capabilities, "images")),
          text_at(capabilities, "savedState"),
          yes_or_no(flag_at(capabilities, "pause")),
          yes_or_no(flag_at(capabilities, "snapshots")),
          text_at(capabilities, "idleOwner"),
          cap == 0 ? "none" : format("{}m", cap / 60'000),
          settings.empty() ? "none" : join(settings, ",")};
}

std::string remarks_on(const json::Object& provider) {
  auto remarks = texts_at(provider, "notes");
  if (provider.contains("problem")) {
    remarks.insert(remarks.begin(), text_at(provider, "problem"));
  } else {
    for (std::string& exposure : texts_at(object_at(provider, "capabilities"), "exposures"))
      remarks.push_back(std::move(exposure));
  }
  std::string text;
  for (const auto& remark : remarks) {
    text += printable(format("{}: {}", text_at(provider, "name"), remark)) + "\n";
  }
  return text;
}

class Providers final : public Command {
  void describe(Syntax& syntax) override {
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Example:
  berth providers --json
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const auto items = CO_TRY(co_await broker.list("/v1/providers"));
    const Row headings{"NAME",  "DEFAULT", "AVAILABLE", "ISOLATION", "EGRESS", "IMAGES",
                       "STATE", "PAUSE",   "FORK",      "IDLE",      "CAP",    "SETTINGS"};
    CO_TRY(print_listing(items, as_json_, {headings, provider_row}));
    std::string remarks;
    for (const auto& provider : items) remarks += remarks_on(object_of(provider));
    if (!as_json_ && !remarks.empty()) CO_TRY(print("\n" + remarks));
    co_return success;
  }

  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_providers() {
  return std::make_unique<Providers>();
}

}  // namespace berth::cli
