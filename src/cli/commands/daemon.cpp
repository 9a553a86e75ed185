#include <sys/stat.h>

#include "async/event.hpp"
#include "base/text.hpp"
#include "cli/broker.hpp"
#include "cli/command.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/private_broker.hpp"

namespace berth::cli {
namespace {

constexpr Seconds status_patience{5};

struct StatusQuery {
  Broker broker;
  std::optional<Result<json::Object>> answer;
  async::Event answered;
};

Async<> ask(std::shared_ptr<StatusQuery> query) {
  query->answer = co_await query->broker.call("GET", "/v1/status");
  query->answered.notify();
}

// Gives up after a while, because these commands are what one tries on a broker that hangs.
Async<Result<json::Object>> status_of(Broker broker) {
  const auto query = std::make_shared<StatusQuery>(std::move(broker));
  async::spawn(ask(query));
  co_await query->answered.until([&] { return query->answer.has_value(); },
                                 Clock::now() + status_patience);
  auto status = CO_TRY(query->answer.value_or(fail(Errc::timeout, "the broker is not answering")));
  status["url"] = to_utf8(query->broker.url());
  co_return status;
}

std::string status_text(const json::Object& status) {
  return printable(format("berthd {} is running at {} (process {}), with {}, {} running",
                          text_at(status, "version"), text_at(status, "url"),
                          number_at(status, "pid"),
                          counted(number_at(status, "sandboxes"), "sandbox", "sandboxes"),
                          number_at(status, "running"))) +
         "\n";
}

bool is_same_file(const std::string& left, const std::string& right) {
  struct stat first{};
  struct stat second{};
  return left == right ||
         (::stat(left.c_str(), &first) == 0 && ::stat(right.c_str(), &second) == 0 &&
          first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

// The private broker, unless the environment says that the user has another in mind.
Result<PrivateBroker> managed_broker() {
  const auto configured = TRY(configured_endpoint());
  auto broker = TRY(PrivateBroker::locate());
  if (!configured || is_same_file(configured->socket_path, broker.socket_path())) return broker;
  return fail(Errc::forbidden,
              "SANDBOX_BROKER_URL points at {}, and berth starts and stops only its private "
              "broker; unset that and SANDBOX_BROKER_TOKEN to manage the private one",
              configured->url);
}

class DaemonStart final : public Command {
  void describe(Syntax& syntax) override {
    syntax.details = R"(
Other commands do this when they need to. The broker keeps its data and its log,
berthd.log, in BERTH_HOME.

Example:
  BERTH_HOME=/srv/berth berth daemon start
)";
  }

  Async<Result<Exit>> run() override {
    const auto managed = CO_TRY(managed_broker());
    auto socket = CO_TRY(managed.connect_or_start());
    auto endpoint = CO_TRY(managed.endpoint());
    const auto status = CO_TRY(co_await status_of(Broker(std::move(endpoint), std::move(socket))));
    CO_TRY(print(status_text(status)));
    co_return success;
  }
};

class DaemonStatus final : public Command {
  void describe(Syntax& syntax) override {
    add_json_flag(syntax, as_json_);
    syntax.details = R"(
Starts nothing. berth exits with 0 if the broker is running, and 1 if it is not.

Example:
  berth daemon status --json
)";
  }

  [[nodiscard]] Result<Exit> report_absence(std::string_view detail) const {
    const json::Object report{{"state", "stopped"}, {"detail", to_utf8(detail)}};
    TRY(print(as_json_ ? indented_json(report) : printable(detail) + "\n"));
    return answer_is_no;
  }

  Async<Result<Exit>> run() override {
    const auto endpoint = CO_TRY(endpoint_if_running());
    if (!endpoint) co_return report_absence("the broker is not running");
    auto status = co_await status_of(Broker(*endpoint));
    if (!status && status.error().code == Errc::unavailable) {
      co_return report_absence(status.error().message);
    }
    auto report = CO_TRY(std::move(status));
    report["state"] = "running";
    CO_TRY(print(as_json_ ? indented_json(report) : status_text(report)));
    co_return success;
  }

  bool as_json_ = false;
};

class DaemonStop final : public Command {
  void describe(Syntax& syntax) override {
    syntax.details = R"(
Sandboxes and their background commands keep running, and the next broker takes them
over. To end them as well, remove them first.

Example:
  berth rm dev && berth daemon stop
)";
  }

  static Async<Result<std::int64_t>> count_running(const PrivateBroker& managed) {
    auto endpoint = CO_TRY(managed.endpoint());
    const auto status = CO_TRY(co_await status_of(Broker(std::move(endpoint))));
    co_return number_at(status, "running");
  }

  Async<Result<Exit>> run() override {
    const auto managed = CO_TRY(managed_broker());
    std::string report = "the broker is not running";
    if (const auto socket = CO_TRY(managed.connect())) {
      const auto running = (co_await count_running(managed)).value_or(0);
      CO_TRY(managed.stop(socket->get()));
      report = "stopped the broker";
      if (running > 0) {
        report += format("; {} running", counted(running, "sandbox keeps", "sandboxes keep"));
      }
    }
    CO_TRY(print(report + "\n"));
    co_return success;
  }
};

}  // namespace

std::unique_ptr<Command> make_daemon_start() {
  return std::make_unique<DaemonStart>();
}

std::unique_ptr<Command> make_daemon_status() {
  return std::make_unique<DaemonStatus>();
}

std::unique_ptr<Command> make_daemon_stop() {
  return std::make_unique<DaemonStop>();
}

}  // namespace berth::cli
