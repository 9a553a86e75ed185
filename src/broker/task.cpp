#include "broker/task.hpp"

#include <algorithm>

namespace berth::broker {
namespace {

constexpr Milliseconds long_poll = Seconds(30);
constexpr std::size_t writes_in_flight = 4;

Failure interruption() {
  return fail(Errc::disconnected, "the client went away");
}

bool is_consistent(const wire::Output& output, std::size_t data_size) {
  std::uint64_t total = 0;
  for (const wire::Run& run : output.runs) {
    if (run.stream != wire::Stream::out && run.stream != wire::Stream::err) return false;
    total += run.size;
  }
  return total == data_size;
}

}  // namespace

std::vector<Output::Chunk> Output::chunks() const {
  std::vector<Chunk> parts;
  std::string_view rest = bytes;
  for (const wire::Run& run : runs) {
    if (rest.empty()) break;
    parts.push_back({run.stream, rest.substr(0, run.size)});
    rest.remove_prefix(parts.back().bytes.size());
  }
  return parts;
}

Task::Task(std::shared_ptr<GuestClient> guest, wire::TaskId id, std::uint64_t offset)
    : guest_(std::move(guest)), id_(std::move(id)), has_started_(true), offset_(offset) {}

Task::Task(std::shared_ptr<GuestClient> guest, const wire::StartCommand& command)
    : guest_(std::move(guest)),
      id_(command.id),
      awaited_(command.awaited),
      start_(guest_->send(command)),
      read_(awaited_ ? request_output(0, long_poll) : nullptr) {}

Task::Task(std::shared_ptr<GuestClient> guest, const wire::StartFileJob& job)
    : guest_(std::move(guest)),
      id_(job.id),
      awaited_(true),
      start_(guest_->send(job)),
      read_(request_output(0, long_poll)) {}

Task::Task(std::shared_ptr<GuestClient> guest, const wire::StartTreeJob& job)
    : guest_(std::move(guest)),
      id_(job.id),
      awaited_(true),
      start_(guest_->send(job)),
      read_(request_output(0, long_poll)) {}

Task::~Task() {
  if (awaited_) guest_->send(wire::Release{id_, runs_on_ && !has_ended_});
}

Async<Result<wire::Started>> Task::started() {
  if (started_) co_return *started_;
  auto started = co_await reply_to<wire::Started>(start_);
  started_ = started;
  const Errc code = started ? Errc::internal : started.error().code;
  const bool guest_answered =
      code != Errc::machine_lost && code != Errc::unavailable && code != Errc::sandbox_not_found;
  if (guest_answered || !start_->was_sent()) has_started_ = started.has_value();
  // The guest can forget one that failed to start. After a conflict the id is another command's.
  if (guest_answered && !started && code != Errc::conflict) awaited_ = true;
  co_return started;
}

std::optional<bool> Task::has_started() const {
  return has_started_;
}

Call Task::request_output(std::uint64_t offset, Milliseconds wait) {
  return guest_->send(wire::Read{id_, offset, static_cast<std::uint32_t>(wait.count()), awaited_});
}

Async<Result<Output>> Task::receive_output(Call call, std::uint64_t offset, Milliseconds wait) {
  auto frame = CO_TRY(co_await call->reply(Clock::now() + wait + guest_patience));
  auto output = CO_TRY(wire::decode<wire::Output>(frame.message));
  if (!is_consistent(output, frame.data.size()) || output.offset < offset ||
      (awaited_ && output.offset != offset)) {
    co_return fail(Errc::protocol_error, "the sandbox's guest sent output that does not add up");
  }
  co_return Output{output.offset, output.offset - offset, std::move(output.runs),
                   std::move(frame.data), std::move(output.outcome)};
}

Async<Result<Output>> Task::read_at(std::uint64_t offset, Milliseconds wait) {
  return receive_output(request_output(offset, wait), offset, wait);
}

Async<Result<Output>> Task::poll() {
  if (interrupted_) co_return interruption();
  if (!read_) read_ = request_output(offset_, long_poll);
  Output output = CO_TRY(co_await receive_output(read_, offset_, long_poll));
  offset_ = output.offset + output.bytes.size();
  has_ended_ = output.outcome.has_value();
  read_ = has_ended_ ? nullptr : request_output(offset_, long_poll);
  if (observer_) observer_(output);
  co_return output;
}

Async<Result<Output>> Task::next(Clock::time_point deadline) {
  while (interrupted_ || Clock::now() < deadline) {
    Output output = CO_TRY(co_await poll());
    if (output.outcome || output.missed > 0 || !output.bytes.empty()) co_return output;
  }
  co_return fail(Errc::unavailable, "the sandbox did not finish in time; it may be overloaded");
}

void Task::interrupt() {
  interrupted_ = true;
  if (read_) read_->settle(interruption());
  for (const Call& write : writes_) write->settle(interruption());
}

Call Task::send_input(std::string bytes, bool close) {
  if (auto room = guest_->check_room(); !room && !bytes.empty())
    return GuestClient::refused(room.error());
  if (activity_.renew) activity_.renew();
  return guest_->send(wire::Write{id_, close}, std::move(bytes));
}

void Task::send_first_input(const std::string& bytes, bool close) {
  for (std::size_t offset = 0; offset < bytes.size(); offset += wire::max_data) {
    const bool is_last = offset + wire::max_data >= bytes.size();
    guest_->send(wire::Write{id_, close && is_last, offset}, bytes.substr(offset, wire::max_data));
  }
}

Async<Result<>> Task::await_writes(std::size_t leave, Clock::time_point deadline) {
  while (writes_.size() > leave) {
    const auto written = co_await reply_to<wire::Done>(writes_.front(), deadline);
    writes_.pop_front();
    if (!written && Clock::now() >= deadline) {
      co_return fail(Errc::conflict,
                     "the input is not being read; what was sent so far stays queued");
    }
    CO_TRY(written);
  }
  co_return Result<>{};
}

Async<Result<>> Task::write(std::string bytes, Clock::time_point deadline) {
  while (!bytes.empty()) {
    std::string rest = bytes.substr(std::min(bytes.size(), wire::max_data));
    bytes.resize(bytes.size() - rest.size());
    writes_.push_back(send_input(std::exchange(bytes, std::move(rest)), false));
    CO_TRY(co_await await_writes(writes_in_flight - 1, deadline));
  }
  co_return Result<>{};
}

Async<Result<>> Task::flush(bool close, Clock::time_point deadline) {
  // Only after the rest has arrived: a file must not be published with a piece missing.
  CO_TRY(co_await await_writes(0, deadline));
  if (close) writes_.push_back(send_input("", true));
  co_return co_await await_writes(0, deadline);
}

Async<Result<wire::CommandInfo>> Task::inspect() {
  return guest_->ask(wire::Inspect{id_});
}

Async<Result<wire::CommandInfo>> Task::kill() {
  return guest_->ask(wire::Kill{id_});
}

Async<Result<>> Task::signal(int number) {
  CO_TRY(co_await guest_->ask(wire::Signal{id_, static_cast<std::uint8_t>(number)}));
  co_return Result<>{};
}

Async<Result<>> Task::resize(wire::TerminalSize size) {
  CO_TRY(co_await guest_->ask(wire::Resize{id_, size}));
  co_return Result<>{};
}

}  // namespace berth::broker
