#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <map>

#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/private_broker.hpp"

namespace berth::cli {
namespace {

// The names of the checks that have each verdict.
using Tally = std::map<std::string, std::vector<std::string>>;

Tally tally_of(const json::Object& report) {
  Tally tally;
  for (const auto& element : array_at(report, "checks")) {
    const json::Object& row = object_of(element);
    tally[text_at(row, "verdict")].push_back(text_at(row, "name"));
  }
  tally.erase("held");
  tally.erase("noted");
  return tally;
}

std::string report_text(const json::Object& report) {
  std::vector<Row> rows{{"GROUP", "CHECK", "VERDICT", "DETAIL"}};
  for (const auto& element : array_at(report, "checks")) {
    const json::Object& row = object_of(element);
    rows.push_back({text_at(row, "group"), text_at(row, "name"), text_at(row, "verdict"),
                    text_at(row, "detail")});
  }
  std::string text = table(std::move(rows)) + "\n";
  for (const std::string& exposure : texts_at(report, "exposures")) {
    text += format("As configured, {}.\n", printable(exposure));
  }
  std::string summary = format("{} held with the {} provider and the image {}",
                               flag_at(report, "ok") ? "All" : "Not all",
                               text_at(report, "provider"), text_at(report, "image"));
  for (const auto& [verdict, names] : tally_of(report)) {
    summary += format("; {}: {}", verdict, join(names, ", "));
  }
  return text + printable(summary) + ".\n";
}

// Someone else may have begun to use the broker meanwhile.
Async<Result<>> stop_unless_used(const PrivateBroker& managed, Broker& broker,
                                 std::int64_t sandboxes_before) {
  const auto socket = CO_TRY(managed.connect());
  if (!socket) co_return Result<>{};
  const auto status = co_await broker.call("GET", "/v1/status");
  if (status && number_at(*status, "sandboxes") > sandboxes_before) co_return Result<>{};
  co_return managed.stop(socket->get());
}

class Check final : public Command {
  void describe(Syntax& syntax) override {
    syntax.option("--provider", "NAME", into(provider_), "Check this one instead of the default");
    syntax.option("--image", "NAME", into(image_), "With this image instead of the default");
    syntax.option("--canary", "ADDRESS:PORT", into(canary_),
                  "On a hosted provider, a listener of your own on the internet to try");
    syntax.flag("--accept-exposures", accepts_exposures_,
                "Exit with 0 despite what the configuration exposes on purpose");
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
The broker makes two sandboxes, tries their walls from inside, and removes them. berth
exits with 0 if all held, and 1 if not. If it has to start the private broker, it stops
it again.

Examples:
  berth check
  berth check --provider docker --image base --json
)";
  }

  // The broker takes the end of the request's stream as a hangup, and answers once it has cleared
  // up. A second signal does not wait for that.
  void interrupt(int signal) {
    if (std::exchange(interruption_, signal) != 0) die_of(signal);
    if (line_) ::shutdown(line_.get(), SHUT_WR);
  }

  Async<Result<json::Object>> examine(const Endpoint& endpoint) {
    if (interruption_ != 0) co_return fail(Errc::disconnected, "interrupted");
    auto socket = CO_TRY(endpoint.connect());
    line_ = CO_TRY(own(::dup(socket.get()), "copy a descriptor"));
    Broker broker(endpoint, std::move(socket));
    const std::string route =
        with_query(with_query("/v1/check", "provider", provider_), "image", image_);
    co_return co_await broker.call("POST", with_query(route, "canary", canary_));
  }

  Async<Result<json::Object>> find_broker_and_examine() {
    if (const auto endpoint = CO_TRY(configured_endpoint())) co_return co_await examine(*endpoint);
    const auto managed = CO_TRY(PrivateBroker::locate());
    const bool was_running = CO_TRY(managed.connect()).has_value();
    auto socket = CO_TRY(managed.connect_or_start());
    const auto endpoint = CO_TRY(managed.endpoint());
    if (was_running) co_return co_await examine(endpoint);

    Broker broker(endpoint, std::move(socket));
    const auto before = CO_TRY(co_await broker.call("GET", "/v1/status"));
    auto report = co_await examine(endpoint);
    const auto stopped = co_await stop_unless_used(managed, broker, number_at(before, "sandboxes"));
    if (!stopped) warn(stopped.error().message);
    co_return report;
  }

  Async<Result<Exit>> run() override {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      // One that is ignored, as under nohup, stays so.
      if (std::signal(signal, SIG_IGN) == SIG_IGN) continue;
      async::on_signal(signal, [this, signal] { interrupt(signal); });
    }
    const auto examined = co_await find_broker_and_examine();
    if (interruption_ != 0) co_return Exit{.signal = interruption_};
    const json::Object report = CO_TRY(examined);
    CO_TRY(print(as_json_ ? indented_json(report) : report_text(report)));
    const Tally tally = tally_of(report);
    const bool is_accepted = accepts_exposures_ && tally.size() == 1 && tally.contains("exposed");
    co_return flag_at(report, "ok") || is_accepted ? success : answer_is_no;
  }

  std::string provider_;
  std::string image_;
  std::string canary_;
  bool accepts_exposures_ = false;
  bool as_json_ = false;
  UniqueFd line_;
  int interruption_ = 0;
};

}  // namespace

std::unique_ptr<Command> make_check() {
  return std::make_unique<Check>();
}

}  // namespace berth::cli
