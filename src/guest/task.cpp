#include "guest/task.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/process.hpp"
#include "base/unix_socket.hpp"

namespace berth::guest {
namespace {

using wire::Reason;

constexpr std::size_t log_capacity = mib;
constexpr std::size_t default_pipe_size = 64 * kib;
constexpr Milliseconds grace_period(1000);  // Between SIGTERM and SIGKILL.
constexpr Milliseconds file_grace_period(10'000);
constexpr Milliseconds sweep_interval(20);     // Between rounds of SIGKILL.
constexpr Milliseconds killing_limit(20'000);  // A process stuck in the kernel cannot be killed.

// A terminal does not count the bytes that are on their way to its buffer, so it gets an allowance.
std::size_t bytes_left_in(const UniqueFd& output, bool terminal) {
  return output && terminal ? 128 * kib : bytes_waiting(output.get());
}

}  // namespace

Task::Task(Link& link, OomLedger& oom_kills, TaskSpec spec, Helper helper)
    : link_(link),
      oom_kills_(oom_kills),
      spec_(std::move(spec)),
      helper_(std::move(helper)),
      input_(link, std::move(helper_.input), helper_.terminal,
             [this] {
               if (!spec_.is_command) ignore(send_packet(helper_.control.get(), "whole"));
             }),
      log_(log_capacity, spec_.awaited),
      earlier_oom_kills_(oom_kills.count()) {}

wire::CommandInfo Task::info() const {
  return {.id = spec_.id,
          .pid = started_ ? started_->pid : 0,
          .command = spec_.label,
          .terminal = helper_.terminal,
          .started_ms = began_unix_ms_,
          .output_bytes = log_.end(),
          .outcome = outcome_,
          .has_processes = has_processes_,
          .sequence = spec_.sequence};
}

bool Task::idle() const {
  return outcome_ && !has_processes_ && readers_.empty() && start_waiters_.empty() &&
         kill_waiters_.empty();
}

void Task::read(wire::RequestId request, const wire::Read& read) {
  if (read.consume) log_.consume(read.offset);
  readers_.push_back(
      {request, read.offset, Clock::now() + Milliseconds(read.wait_ms), read.consume});
}

void Task::kill(wire::RequestId request) {
  begin_killing(Reason::cancelled);
  kill_waiters_.push_back(request);
}

void Task::signal(int number) {
  if (number == SIGKILL) earlier_oom_kills_ = oom_kills_.count();
  if (started_ && started_->pid > 0 && has_processes_) ::kill(-started_->pid, number);
}

Result<> Task::resize(wire::TerminalSize size) const {
  if (!helper_.terminal) {
    return fail(Errc::invalid_request, "the command has no terminal; start it with `terminal`");
  }
  return helper_.outputs[0] ? resize_terminal(helper_.outputs[0].get(), size) : Result<>{};
}

void Task::release() {
  if (!outcome_) begin_killing(Reason::cancelled);
  released_ = true;
  lender_ = {};
  log_.stop_holding();
}

void Task::on_reconnect(bool same_session) {
  start_waiters_.clear();
  kill_waiters_.clear();
  readers_.clear();
  if (same_session) return;
  input_.forget_requests();
  stop_awaiting();
}

void Task::stop_awaiting() {
  if (!spec_.is_command) {
    release();
  } else if (!released_) {
    spec_.awaited = false;
    log_.stop_holding();
  }
}

bool Task::on_child_changed(pid_t pid, int wait_status) {
  const bool is_helper = pid == helper_.pid;
  const bool is_main = !main_ended_ && started_ && pid == started_->pid;
  if (!is_helper && !is_main) return false;
  if (WIFSTOPPED(wait_status)) {
    if (is_helper) ::kill(pid, SIGCONT);  // The workload may not hold up its own supervision.
    return true;
  }
  receive_reports();
  if (is_helper) helper_.pid = 0;

  if (is_main || !spec_.is_command) wait_status_ = wait_status;
  const bool is_adopted = !is_main && !main_ended_ && started_ && process_status(started_->pid);
  main_ended_ = !is_adopted;
  const bool supervisor_was_killed =
      spec_.is_command && started_ && (is_main || WIFSIGNALED(wait_status));
  if (!supervisor_was_killed) has_processes_ = false;
  return true;
}

void Task::look_for_orphans() {
  if (has_processes_ && main_ended_ && helper_.pid == 0) has_processes_ = signal_tree(tree(), {});
}

void Task::watch(PollSet& set) {
  set.watch(helper_.control.get(), POLLIN, [this] { receive_reports(); });
  input_.watch(set);
  for (std::size_t index = 0; index < helper_.outputs.size() && !log_.full(); ++index) {
    set.watch(helper_.outputs[index].get(), POLLIN, [this, index] { drain(index); });
  }
  for (const Reader& reader : readers_) set.wake_at(reader.deadline);
  if (killing_) {
    set.wake_at(killing_->next_sweep);
  } else if (spec_.timeout && !main_ended_) {
    set.wake_at(began_ + *spec_.timeout);
  }
}

void Task::receive_reports() {
  while (helper_.control) {
    const auto packet = receive_packet(helper_.control.get());
    if (!packet && packet.error().code == Errc::disconnected) helper_.control.reset();
    if (!packet) return;
    auto report = wire::decode<Report>(packet->bytes).value_or(Report{});
    if (report.started) started_ = std::move(report.started);
    if (report.error) error_ = std::move(report.error);
    if (report.wait_status) {
      main_ended_ = true;
      wait_status_ = report.wait_status;
      has_processes_ = report.leaves_processes;
    }
    if (report.stays && helper_.on_free) {
      helper_.pid = 0;
      helper_.on_free(std::exchange(helper_.control, {}));
    }
  }
}

void Task::drain(std::size_t index) {
  UniqueFd& output = helper_.outputs[index];
  const auto space = log_.space();
  if (space.empty()) return;
  const ssize_t count = ::read(output.get(), space.data(), space.size());
  if (count <= 0) {
    undrained_[index] = 0;
    if (count < 0 && errno == EAGAIN) return;
    output.reset();
    if (helper_.terminal) input_.abandon();
    return;
  }
  log_.commit(index == 0 ? wire::Stream::out : wire::Stream::err, count);
  undrained_[index] -= std::min<std::size_t>(undrained_[index], count);
  if (std::cmp_equal(count, default_pipe_size)) widen_pipe(output.get());
}

ProcessTree Task::tree() const {
  const bool session_is_known = started_ && (!main_ended_ || helper_.pid == 0);
  return {.root = helper_.pid, .session = session_is_known ? started_->pid : 0};
}

void Task::begin_killing(Reason reason) {
  if (killing_ || !has_processes_) return;
  const auto now = Clock::now();
  if (spec_.is_command) {
    killing_ = {reason, started_ ? now + grace_period : now, now + killing_limit};
    signal_tree(tree(), {SIGTERM, SIGCONT});
    return;
  }
  // A worker that finds its streams closed takes back what it has half done. One that is out of
  // time is a search, which has changed nothing and would not notice.
  killing_ = {reason, reason == Reason::timed_out ? now : now + file_grace_period,
              now + killing_limit};
  input_.abandon();
  helper_.outputs = {};
  ::shutdown(helper_.control.get(), SHUT_WR);
}

void Task::continue_killing(Clock::time_point now) {
  if (!killing_ || !has_processes_ || now < killing_->next_sweep) return;
  killing_->next_sweep = now + sweep_interval;
  if (now >= killing_->give_up) {
    main_ended_ = true;
    has_processes_ = false;
    return;
  }
  signal_tree(tree(), {SIGKILL});
  look_for_orphans();
  if (!spec_.is_command && helper_.pid != 0) ::kill(helper_.pid, SIGKILL);
}

wire::Outcome Task::judge(Clock::time_point now) {
  const auto duration = std::chrono::duration_cast<Milliseconds>(now - began_);
  wire::Outcome outcome{.duration_ms = static_cast<std::uint64_t>(duration.count()),
                        .error = error_};
  const int status = wait_status_.value_or(SIGKILL);
  outcome.signal = static_cast<std::uint8_t>(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
  outcome.exit_code =
      static_cast<std::uint8_t>(WIFSIGNALED(status) ? 128 + outcome.signal : WEXITSTATUS(status));

  // A shell passes on the death of its child as 137, so that counts as well as SIGKILL itself.
  const bool was_killed = outcome.exit_code == 128 + SIGKILL;
  if (killing_) {
    outcome.reason = killing_->reason;
  } else if (!wait_status_) {
    outcome.reason = Reason::lost;
  } else if (was_killed && oom_kills_.claim(earlier_oom_kills_)) {
    outcome.reason = Reason::out_of_memory;
  } else if (outcome.signal != 0) {
    outcome.reason = Reason::signalled;
  }
  return outcome;
}

// A task is over when its main process has ended, or all of them if it is being killed. What it had
// written by then is its output, though a child may hold the pipes open and write on.
void Task::settle(Clock::time_point now) {
  if (!outcome_ && main_ended_ && !(killing_ && has_processes_)) {
    outcome_ = judge(now);
    input_.abandon();
    for (std::size_t index = 0; index < undrained_.size(); ++index) {
      undrained_[index] = bytes_left_in(helper_.outputs[index], helper_.terminal);
    }
  }
  if (!has_processes_) killing_.reset();
  if (!outcome_ || final_offset_) return;
  for (std::size_t index = 0; index < undrained_.size(); ++index) {
    while (undrained_[index] > 0 && !log_.space().empty()) drain(index);
  }
  if (undrained_[0] + undrained_[1] == 0) final_offset_ = log_.end();
}

bool Task::answer(const Reader& reader, Clock::time_point now) {
  if (reader.offset > log_.end()) {
    link_.refuse(reader.request, {Errc::range_not_satisfiable,
                                  format("the offset {} is beyond the log's end, at {}",
                                         reader.offset, log_.end())});
    return true;
  }
  if (reader.offset == log_.end() && !final_offset_ && now < reader.deadline) return false;
  auto slice = log_.read(reader.offset, wire::max_data);
  wire::Output output{.offset = slice.offset, .runs = std::move(slice.runs)};
  if (final_offset_ && slice.end >= (spec_.awaited ? *final_offset_ : log_.end())) {
    output.outcome = outcome_;
  }
  const bool is_held = reader.consumes && spec_.awaited && !released_;
  link_.reply(reader.request, output, slice.bytes, is_held ? &lender_ : nullptr);
  return true;
}

void Task::advance(Clock::time_point now) {
  if (spec_.timeout && !main_ended_ && now >= began_ + *spec_.timeout) {
    begin_killing(Reason::timed_out);
  }
  continue_killing(now);
  settle(now);

  if (started_ || outcome_) {
    // A command can be quick enough to kill its supervisor before that has reported the start.
    const Error unexplained{Errc::unavailable,
                            "it was killed in the sandbox as it started, and may have run"};
    for (const auto request : std::exchange(start_waiters_, {})) {
      started_ ? link_.reply(request, *started_)
               : link_.refuse(request, error_.value_or(unexplained));
    }
  }
  std::erase_if(readers_, [&](const Reader& reader) { return answer(reader, now); });
  if (outcome_ && !has_processes_) {
    for (const auto request : std::exchange(kill_waiters_, {})) link_.reply(request, info());
  }
}

}  // namespace berth::guest
