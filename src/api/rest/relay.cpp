#include "api/rest/relay.hpp"

#include "api/rest/requests.hpp"

namespace berth::api {
namespace {

constexpr std::size_t input_window = 4 * mib;
constexpr std::size_t writes_in_flight = 4;
constexpr std::size_t small_input = 16 * kib;

}  // namespace

void Relay::run_beside(Async<> activity) {
  ++activities_;
  async::spawn([](Relay& relay, Async<> work) -> Async<> {
    co_await std::move(work);
    --relay.activities_;
    relay.changed_.notify();
  }(*this, std::move(activity)));
}

Async<> Relay::abort_if_silent(Milliseconds patience) {
  if (!co_await changed_.until([this] { return has_spoken_; }, Clock::now() + patience)) {
    socket_->abort();
  }
}

Async<Result<std::string>> Relay::read_first(Milliseconds patience) {
  run_beside(abort_if_silent(patience));
  auto message = co_await socket_->read();
  has_spoken_ = true;
  changed_.notify();
  co_return CO_TRY(std::move(message)).bytes;
}

Async<Result<>> Relay::tell(std::string_view type, json::Object fields) {
  fields["type"] = type;
  co_return co_await socket_->write_text(json::serialize(fields));
}

void Relay::note(std::string text) {
  run_beside(send_note(std::move(text)));
}

Async<> Relay::send_note(std::string text) {
  ignore(co_await tell("note", {{"text", text}}));
}

void Relay::report_hooks(const broker::Sandbox& sandbox, std::function<Async<>()> on_gone) {
  run_beside(send_waiting(sandbox, std::move(on_gone)));
}

Async<> Relay::send_waiting(const broker::Sandbox& sandbox, std::function<Async<>()> on_gone) {
  const auto is_over = [this] { return task_ != nullptr || closing_; };
  while (!co_await changed_.until(is_over, Clock::now() + Seconds(1))) {
    const std::string step = sandbox.hooks().current_step();
    if (!step.empty() && !co_await tell("waiting", {{"for", step}})) co_return co_await on_gone();
  }
}

Async<Result<wire::Outcome>> Relay::carry(broker::Task& task, broker::Sandbox& sandbox) {
  sandbox_ = &sandbox;
  task_ = &task;
  run_beside(receive());
  run_beside(feed());
  run_beside(acknowledge());
  for (;;) {
    const auto output = co_await task.next();
    if (!output) co_return Failure(client_error_.value_or(output.error()));
    if (output->missed > 0) CO_TRY(co_await tell("gap", {{"missedBytes", output->missed}}));
    for (const auto& [stream, bytes] : output->chunks()) {
      const char tag = static_cast<char>(stream);
      CO_TRY(co_await socket_->write_binary({&tag, 1}, bytes));
    }
    if (output->outcome) co_return *output->outcome;
  }
}

Async<> Relay::receive() {
  for (;;) {
    co_await changed_.until([this] { return closing_ || !window_is_full(); });
    if (closing_) co_return;
    auto message = co_await socket_->read();
    if (closing_) co_return;
    if (message && message->binary) {
      enqueue(std::move(message->bytes));
      continue;
    }
    const Result<> obeyed = message ? co_await obey(message->bytes) : Failure(message.error());
    if (!obeyed) {
      client_error_ = obeyed.error();
      task_->interrupt();
      co_return;
    }
  }
}

Async<Result<>> Relay::obey(std::string_view text) {
  const json::Value message = CO_TRY(json::parse(text));
  Fields fields(message);
  const auto type = fields.text("type");
  // A signal or resize that comes as the command ends may fail, and the output will tell of the
  // end.
  if (type == "signal") {
    const int number = CO_TRY(read_signal(fields));
    if (sandbox_->state() == broker::State::paused) ignore(co_await sandbox_->start());
    ignore(co_await task_->signal(number));
  } else if (type == "resize") {
    const auto size = CO_TRY(read_terminal_size(fields));
    ignore(co_await task_->resize(size));
  } else if (type != "eof") {
    fields.reject("type", "eof, resize or signal");
  } else if (inputs_.empty() || !inputs_.back().close) {
    inputs_.push_back({.close = true});
    changed_.notify();
  }
  co_return fields.finish();
}

void Relay::enqueue(std::string bytes) {
  received_ += bytes.size();
  const bool joins_last = !inputs_.empty() && !inputs_.back().close &&
                          inputs_.back().bytes.size() + bytes.size() <= small_input;
  if (joins_last) {
    inputs_.back().bytes += bytes;
  } else if (bytes.size() <= wire::max_data) {
    inputs_.push_back({std::move(bytes)});
  } else {
    for (std::size_t start = 0; start < bytes.size(); start += wire::max_data) {
      inputs_.push_back({bytes.substr(start, wire::max_data)});
    }
  }
  changed_.notify();
}

Async<> Relay::feed() {
  for (;;) {
    co_await changed_.until([this] { return closing_ || !inputs_.empty() || !writes_.empty(); });
    if (closing_) co_return;
    for (; !inputs_.empty() && writes_.size() < writes_in_flight; inputs_.pop_front()) {
      auto& [bytes, close] = inputs_.front();
      const std::size_t size = bytes.size();
      writes_.emplace_back(task_->send_input(std::move(bytes), close), size);
    }
    // Input that the command has closed its end to is dropped, as a pipe's reader would drop it.
    const auto written = co_await writes_.front().first->reply(async::never);
    if (closing_) co_return;
    if (!written && written.error().code == Errc::busy) {
      client_error_ = written.error();
      task_->interrupt();
    }
    acknowledged_ += writes_.front().second;
    writes_.pop_front();
    changed_.notify();
  }
}

// Apart from `feed`, because an acknowledgement may have to queue behind output that nobody reads.
Async<> Relay::acknowledge() {
  for (std::uint64_t told = 0;;) {
    // While the window is full nothing reads the socket, and only a write can show that it is dead.
    const bool is_full = window_is_full();
    const auto is_due = [&] {
      return closing_ || acknowledged_ > told || window_is_full() != is_full;
    };
    co_await changed_.until(is_due, is_full ? Clock::now() + Seconds(1) : async::never);
    told = acknowledged_;
    if (closing_) co_return;
    if (!co_await tell("ack", {{"bytes", told}})) co_return task_->interrupt();
  }
}

bool Relay::window_is_full() const {
  return received_ - acknowledged_ > input_window;
}

Async<> Relay::close() {
  closing_ = true;
  for (const auto& [write, size] : writes_)
    write->settle(fail(Errc::disconnected, "the stream is over"));
  changed_.notify();
  co_await socket_->close();
  socket_->abort();
  co_await changed_.until([this] { return activities_ == 0; });
}

}  // namespace berth::api
