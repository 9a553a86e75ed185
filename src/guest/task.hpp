#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "guest/helper.hpp"
#include "guest/input_queue.hpp"
#include "guest/link.hpp"
#include "guest/output_log.hpp"
#include "guest/process_tree.hpp"
#include "guest/workload.hpp"

namespace berth::guest {

struct TaskSpec {
  wire::TaskId id;
  bool is_command = false;  // Otherwise a file job or a tree job.
  bool is_workload = true;  // Otherwise a tree job, which no limit may hold up.
  bool awaited = true;
  std::string label;
  std::string fingerprint;
  std::string memo;
  std::optional<Milliseconds> timeout;
  std::uint64_t sequence = 0;
};

// A command or file job, as the guest sees it: a helper process, its input and output, and the
// broker's requests that are waiting on it.
class Task {
 public:
  Task(Link& link, OomLedger& oom_kills, TaskSpec spec, Helper helper);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  [[nodiscard]] const TaskSpec& spec() const { return spec_; }
  [[nodiscard]] wire::CommandInfo info() const;
  [[nodiscard]] bool has_started() const { return started_.has_value(); }
  [[nodiscard]] std::size_t log_size() const { return log_.end() - log_.begin(); }

  // Nothing of it is running, and no request is waiting on it.
  [[nodiscard]] bool idle() const;
  [[nodiscard]] bool released() const { return released_; }

  // Requests. Those that take a request id are answered by a later `advance`.
  void await_start(wire::RequestId request) { start_waiters_.push_back(request); }
  void read(wire::RequestId request, const wire::Read& read);
  void kill(wire::RequestId request);
  InputQueue& input() { return input_; }
  void signal(int number);
  Result<> resize(wire::TerminalSize size) const;
  void release();
  void stop_awaiting();

  // The broker will send its requests again. If it is another broker, nobody awaits this task.
  void on_reconnect(bool same_session);

  // A child of the guest has ended or stopped. Says whether it was this task's.
  bool on_child_changed(pid_t pid, int wait_status);

  // If the workload has killed the supervisor, the command is what is left of its session. Call
  // this after reaping.
  void look_for_orphans();

  void watch(PollSet& set);

  // Acts on deadlines, and answers the requests that can be answered now.
  void advance(Clock::time_point now);

 private:
  struct Reader {
    wire::RequestId request;
    std::uint64_t offset;
    Clock::time_point deadline;
    bool consumes;
  };

  struct Killing {
    wire::Reason reason;
    Clock::time_point next_sweep;
    Clock::time_point give_up;
  };

  void receive_reports();
  void drain(std::size_t index);
  void begin_killing(wire::Reason reason);
  void continue_killing(Clock::time_point now);
  void settle(Clock::time_point now);
  bool answer(const Reader& reader, Clock::time_point now);
  [[nodiscard]] ProcessTree tree() const;
  wire::Outcome judge(Clock::time_point now);

  Link& link_;
  OomLedger& oom_kills_;
  TaskSpec spec_;
  Helper helper_;
  InputQueue input_;
  OutputLog log_;
  PageLender lender_;

  Clock::time_point began_ = Clock::now();
  std::int64_t began_unix_ms_ = unix_time_ms();
  std::uint64_t earlier_oom_kills_;

  // In the order in which they come about.
  std::optional<wire::Started> started_;
  std::optional<Error> error_;
  std::optional<Killing> killing_;
  bool main_ended_ = false;
  std::optional<int> wait_status_;  // Unknown if the helper was killed at the wrong moment.
  bool has_processes_ = true;
  std::optional<wire::Outcome> outcome_;
  std::array<std::size_t, 2> undrained_{};  // At most this much was left in each pipe at the end.
  std::optional<std::uint64_t> final_offset_;
  bool released_ = false;

  std::vector<wire::RequestId> start_waiters_;
  std::vector<wire::RequestId> kill_waiters_;
  std::vector<Reader> readers_;
};

}  // namespace berth::guest
