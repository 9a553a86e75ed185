#include "base/encoding.hpp"
#include "base/install.hpp"
#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"

// doctor and setup: both end with a provider's findings.
namespace berth::cli {
namespace {

bool means_unreachable(Errc code) {
  return code == Errc::unavailable || code == Errc::disconnected || code == Errc::unauthorized ||
         code == Errc::protocol_error;
}

json::Object report_of_failure(const std::string& provider, const Error& error) {
  const bool configured =
      environment_variable("SANDBOX_BROKER_URL") || environment_variable("SANDBOX_BROKER_TOKEN");
  const json::Object finding{
      {"step", "broker"},
      {"verdict", "failed"},
      {"detail", to_utf8(error.message)},
      {"fix", configured ? "check SANDBOX_BROKER_URL and SANDBOX_BROKER_TOKEN, and that berthd is "
                           "running; or unset both to use a private broker"
                         : "check that BERTH_HOME is a folder of your own, and read berthd.log "
                           "there"}};
  json::Object report{{"provider", to_utf8(provider)}, {"ok", false}};
  report["findings"].emplace_array().emplace_back(finding);
  return report;
}

std::string table_of(const json::Object& report) {
  std::vector<Row> rows;
  for (const auto& element : array_at(report, "findings")) {
    const json::Object& finding = object_of(element);
    rows.push_back(
        {text_at(finding, "verdict"), text_at(finding, "step"), text_at(finding, "detail")});
    if (finding.contains("fix")) rows.push_back({"", "", "Fix: " + text_at(finding, "fix")});
  }
  return table(std::move(rows));
}

std::string findings_text(const json::Object& report) {
  const std::string provider = printable(text_at(report, "provider"));
  return format("{}\nSandboxes {}{}.\n", table_of(report),
                flag_at(report, "ok") ? "work" : "do not work",
                provider.empty() ? "" : format(" with the {} provider", provider));
}

class Doctor final : public Command {
  void describe(Syntax& syntax) override {
    syntax.option("--provider", "NAME", into(provider_), "Check this one instead of the default");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
The broker tries each step of making a sandbox on its host. berth exits with 1 if a
step failed; warnings do not count.

Example:
  berth doctor
)";
  }

  Async<Result<json::Object>> examine() const {
    auto broker = Broker::find();
    if (!broker) co_return report_of_failure(provider_, broker.error());
    auto report = co_await broker->call("POST", with_query("/v1/doctor", "provider", provider_));
    if (report || !means_unreachable(report.error().code)) co_return report;
    co_return report_of_failure(provider_, report.error());
  }

  Async<Result<Exit>> run() override {
    const auto report = CO_TRY(co_await examine());
    CO_TRY(print(as_json_ ? indented_json(report) : findings_text(report)));
    co_return flag_at(report, "ok") ? success : answer_is_no;
  }

  std::string provider_;
  bool as_json_ = false;
};

class Setup final : public Command {
  void describe(Syntax& syntax) override {
    syntax.operand("PROVIDER", into(provider_));
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
For `vm`, the broker fetches or finds a kernel, in place of any that it has, and tries
KVM. Nothing is installed on its host. berth exits with 1 if something is still missing.

Example:
  berth setup vm
)";
  }

  Async<Result<Exit>> run() override {
    auto broker = CO_TRY(Broker::find());
    const std::string route = format("/v1/providers/{}/setup", percent_encode(provider_));
    const auto report = CO_TRY(co_await broker.call("POST", route));
    CO_TRY(print(as_json_ ? indented_json(report) : table_of(report)));
    co_return flag_at(report, "ok") ? success : answer_is_no;
  }

  std::string provider_;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_setup() {
  return std::make_unique<Setup>();
}

std::unique_ptr<Command> make_doctor() {
  return std::make_unique<Doctor>();
}

}  // namespace berth::cli
