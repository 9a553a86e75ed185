#include "cli/relay.hpp"

#include <unistd.h>

#include <csignal>
#include <set>

#include "base/signals.hpp"
#include "base/text.hpp"
#include "cli/outcome.hpp"
#include "cli/output.hpp"
#include "cli/output_queue.hpp"
#include "cli/terminal.hpp"

namespace berth::cli {
namespace {

constexpr std::size_t input_message_size = 256 * kib;
constexpr std::size_t input_window = 4 * mib;  // The broker reads on while less is unacknowledged.

// How much output may wait here. After a signal it is more than can be on its way, so that the
// command's end is seen even though nobody reads the output before it.
constexpr std::size_t usual_backlog = 512 * kib;
constexpr std::size_t backlog_after_signal = 64 * mib;

constexpr Milliseconds last_output_patience{500};
constexpr Milliseconds double_interrupt{2000};

bool is_ignored(int signal) {
  struct sigaction action{};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

// The client's side of the API's command stream. Its coroutines share it, as one that waits for
// input cannot be cancelled.
class Relay : public std::enable_shared_from_this<Relay> {
 public:
  // With no `sandbox`, the broker makes one for this command.
  Relay(Broker broker, std::string sandbox, const Invocation& invocation)
      : broker_(std::move(broker)),
        owns_sandbox_(sandbox.empty()),
        sandbox_(std::move(sandbox)),
        interactive_(invocation.interactive),
        terminal_(invocation.terminal),
        timeout_(invocation.timeout) {}

  Async<Result<Exit>> run(std::string route, json::Value request) {
    socket_ = CO_TRY(co_await broker_.open_websocket(route));
    ignore(co_await socket_->write_text(json::serialize(request)));  // `receive` will say why.
    start(write_output());
    start(receive());
    co_await changed_.until([this] { return ending_.has_value(); });
    socket_->abort();  // Kills the command, if it still runs.
    raw_mode_.reset();
    for (const std::string& denial : denials_) warn(denial);
    if (!explanation_.empty()) warn(explanation_);
    for (const std::string& note : notes_) warn("note: " + note);
    co_return *ending_;
  }

 private:
  static Async<> keep_alive(std::shared_ptr<Relay> /*relay*/, Async<> task) {
    co_await std::move(task);
  }
  void start(Async<> task) { async::spawn(keep_alive(shared_from_this(), std::move(task))); }

  void end(Result<Exit> ending) {
    if (!ending_) ending_ = std::move(ending);
    changed_.notify();
  }

  Async<> write_output() {
    const Error error = co_await output_.write_all();
    if (error.code == Errc::disconnected) co_return end(Exit{.signal = SIGPIPE});
    end(fail(error.code, "the command's output is lost: {}", error.message));
  }

  [[nodiscard]] bool output_is_stalled() const {
    return output_.bytes_waiting() >= (forwarded_.empty() ? usual_backlog : backlog_after_signal);
  }

  Async<> receive() {
    auto outcome = co_await receive_until_outcome();
    running_ = false;
    if (owns_sandbox_) {
      if (const auto saved = co_await await_removal(); !saved && outcome) {
        outcome = Failure(saved.error());
      } else if (!saved && saved.error().code != Errc::disconnected) {
        notes_.push_back(saved.error().message);
      }
    }

    const bool interrupted = outcome && exit_for(*outcome).signal != 0;
    co_await changed_.until([this] { return output_.bytes_waiting() == 0; },
                            interrupted ? Clock::now() + last_output_patience : async::never);
    if (!outcome) co_return end(Failure(outcome.error()));
    explanation_ = explanation_of(*outcome, timeout_);
    // Many programs try to call home, and do well enough without.
    if (number_at(*outcome, "exitCode") != 0) {
      for (const auto& denial : array_at(*outcome, "egressDenied"))
        denials_.push_back(text_at(object_of(denial), "detail"));
    }
    end(exit_for(*outcome));
  }

  // The broker closes once it has saved what should last, and removed the sandbox.
  Async<Result<>> await_removal() {
    Result<> saved;
    if (saves_workspace_) {
      saved = fail(Errc::disconnected,
                   "the broker went away before it said that the workspace was saved; the next one "
                   "to start will save it");
    }
    while (const auto message = co_await socket_->read()) {
      const auto event = parse_reply(message->bytes).value_or(json::Object());
      const std::string type = text_at(event, "type");
      if (type == "unsaved") saved = failure_of(event);
      if (type != "saved") continue;
      saved = {};
      notes_ = texts_at(event, "notes");
    }
    co_return saved;
  }

  Async<Result<json::Object>> receive_until_outcome() {
    for (;;) {
      co_await changed_.until([this] { return !output_is_stalled(); });
      auto message = co_await socket_->read();
      if (!message) {
        co_return fail(message.error().code, "the broker went away before the command ended: {}{}",
                       message.error().message,
                       owns_sandbox_ || id_.empty()
                           ? ""
                           : format(". Unless your token was replaced, it may still be running; "
                                    "see `berth logs {} {}`",
                                    sandbox_, printable(id_)));
      }
      if (message->binary) {
        output_.push(std::move(message->bytes));
        continue;
      }
      auto event = CO_TRY(parse_reply(message->bytes));
      const std::string type = text_at(event, "type");
      if (type == "exit") co_return event;
      if (type == "error") co_return failure_of(event);
      if (type == "sandbox") on_sandbox(object_at(event, "sandbox"));
      if (type == "started") print_notes(object_at(event, "wake"));
      if (type == "started") on_started(text_at(event, "id"));
      if (type == "note") warn("note: " + text_at(event, "text"));
      if (type == "waiting") on_waiting(text_at(event, "for"));
      if (type == "ack") on_ack(number_at(event, "bytes"));
    }
  }

  [[nodiscard]] Exit exit_for(const json::Object& outcome) const {
    const std::string reason = text_at(outcome, "reason");
    if (reason == "lost" || !outcome.contains("exitCode")) return own_failure;
    const int signal = parse_signal(text_at(outcome, "signal")).value_or(0);
    if (reason == "signalled" && forwarded_.contains(signal)) return {.signal = signal};
    return {.code = static_cast<int>(number_at(outcome, "exitCode"))};
  }

  void on_sandbox(const json::Object& sandbox) {
    sandbox_ = text_at(sandbox, "name");
    saves_workspace_ = text_at(sandbox, "workspaceMode") == "write";
    print_notes(sandbox);
  }

  void on_waiting(const std::string& step) {
    if (std::exchange(awaited_step_, step) != step && ::isatty(STDERR_FILENO) != 0)
      warn("waiting for " + step);
  }

  // Until now a signal has simply ended berth, and with it the attempt to start.
  void on_started(std::string id) {
    id_ = std::move(id);
    running_ = true;
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
      if (is_ignored(signal)) continue;  // As under nohup.
      async::on_signal(signal, [self = shared_from_this(), signal] { self->on_signal(signal); });
    }
    if (terminal_) {
      async::on_signal(SIGWINCH, [self = shared_from_this()] { self->start(self->send_size()); });
      if (terminal_size() != size_) start(send_size());
      if (interactive_) raw_mode_.emplace();
    }
    if (interactive_) start(send_input());
  }

  void on_ack(std::uint64_t bytes) {
    acknowledged_ = bytes;
    changed_.notify();
  }

  void on_signal(int signal) {
    const bool insists = signal == SIGINT && Clock::now() < last_interrupt_ + double_interrupt;
    if (insists || !running_) {
      end(Exit{.signal = signal});
      return;
    }
    if (signal == SIGINT) last_interrupt_ = Clock::now();
    forwarded_.insert(signal);
    changed_.notify();
    start(send_signal(signal));
  }

  [[nodiscard]] bool window_holds(std::size_t more) const {
    return sent_ + more < acknowledged_ + input_window;
  }

  Async<> send_input() {
    StandardStream input(STDIN_FILENO);
    std::string buffer;
    resize_unfilled(buffer, input_message_size);
    for (;;) {
      const auto count = co_await input.read_some(buffer);
      if (!count) co_return end(fail(count.error().code, "input: {}", count.error().message));
      if (*count == 0) break;
      // Acknowledgements queue behind stalled output, so then only the socket holds input back.
      co_await changed_.until([&] { return window_holds(*count) || output_is_stalled(); });
      sent_ += *count;
      if (!running_ || !co_await socket_->write_binary({buffer.data(), *count})) co_return;
    }
    co_await send({{"type", "eof"}});
  }

  Async<> send_size() {
    size_ = terminal_size();
    co_await send({{"type", "resize"}, {"rows", size_.rows}, {"cols", size_.cols}});
  }

  // Past the window the broker may not be reading, so the signal goes around the input.
  Async<> send_signal(int signal) {
    const std::string name = signal_name(signal);
    if (window_holds(0)) co_return co_await send({{"type", "signal"}, {"signal", name}});
    const json::Object request{{"signal", name}};
    ignore(co_await broker_.call("POST", process_route(sandbox_, id_) + "/signal", request));
  }

  // If the connection has failed, `receive` reports it.
  Async<> send(json::Object message) {
    if (running_) ignore(co_await socket_->write_text(json::serialize(std::move(message))));
  }

  Broker broker_;
  bool owns_sandbox_;
  std::string sandbox_;
  bool interactive_;
  bool terminal_;
  std::string timeout_;

  std::unique_ptr<http::WebSocket> socket_;
  async::Event changed_;
  OutputQueue output_{changed_};
  std::optional<RawMode> raw_mode_;
  TerminalSize size_ = terminal_ ? terminal_size() : TerminalSize{};

  std::string id_;
  bool running_ = false;
  std::uint64_t sent_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::set<int> forwarded_;
  Clock::time_point last_interrupt_ = Clock::time_point::min();
  bool saves_workspace_ = false;
  std::string explanation_;
  std::vector<std::string> denials_;
  std::string awaited_step_;
  std::vector<std::string> notes_;
  std::optional<Result<Exit>> ending_;
};

}  // namespace

Async<Result<Exit>> relay_in_sandbox(Broker broker, const std::string& sandbox,
                                     const Invocation& invocation) {
  const auto relay = std::make_shared<Relay>(std::move(broker), sandbox, invocation);
  co_return co_await relay->run(sandbox_route(sandbox) + "/exec", invocation.request());
}

Async<Result<Exit>> relay_in_new_sandbox(Broker broker, const json::Object& sandbox,
                                         const Invocation& invocation) {
  const auto relay = std::make_shared<Relay>(std::move(broker), "", invocation);
  json::Object request{{"sandbox", sandbox}, {"command", invocation.request()}};
  co_return co_await relay->run("/v1/run", std::move(request));
}

}  // namespace berth::cli
