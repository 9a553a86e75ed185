#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "broker/activity.hpp"
#include "broker/guest_client.hpp"

namespace berth::broker {

// A stretch of a task's output, checked to be consistent.
struct Output {
  struct Chunk {
    wire::Stream stream;
    std::string_view bytes;  // Points into `bytes` below.
  };

  std::uint64_t offset = 0;
  std::uint64_t missed = 0;  // Bytes before `offset` that were wanted and are no longer kept.
  std::vector<wire::Run> runs;
  std::string bytes;
  std::optional<wire::Outcome> outcome;

  [[nodiscard]] std::vector<Chunk> chunks() const;
};

// A command or job in a guest.
class Task {
 public:
  // Refers to one that has been started.
  Task(std::shared_ptr<GuestClient> guest, wire::TaskId id, std::uint64_t offset = 0);

  // Starts one. If it is awaited, it is killed and forgotten when this object goes.
  Task(std::shared_ptr<GuestClient> guest, const wire::StartCommand& command);
  Task(std::shared_ptr<GuestClient> guest, const wire::StartFileJob& job);

  Task(std::shared_ptr<GuestClient> guest, const wire::StartTreeJob& job);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  ~Task();

  [[nodiscard]] const wire::TaskId& id() const { return id_; }

  [[nodiscard]] std::int64_t made_ms() const { return made_ms_; }

  // It is held for as long as this object lives, and renewed by each input.
  void count_as(Activity activity) { activity_ = std::move(activity); }

  // It is shown all that `next` and `poll` return, and is held for as long as this object lives.
  void observe(std::function<void(const Output&)> observer) { observer_ = std::move(observer); }

  // For a task that this object started.
  Async<Result<wire::Started>> started();

  // Nothing if the guest was asked to, and has not said.
  [[nodiscard]] std::optional<bool> has_started() const;

  // The output at `offset`, after waiting up to `wait` for there to be some.
  Async<Result<Output>> read_at(std::uint64_t offset, Milliseconds wait);

  // The output after what this last returned. Waits until there is some, or the task has ended.
  Async<Result<Output>> next(Clock::time_point deadline = async::never);

  // The same, but after half a minute of silence it returns no output.
  Async<Result<Output>> poll();

  // An awaited command that has not ended then outlives this object, as a background one.
  void leave_running() { runs_on_ = true; }

  // Fails a `next` that is waiting, and all later ones, with `disconnected`.
  void interrupt();

  // Sends input without waiting. `bytes` is at most wire::max_data.
  Call send_input(std::string bytes, bool close);

  // Sends the beginning of the input, of any size, unless the task has had it. The guest queues it.
  void send_first_input(const std::string& bytes, bool close);

  // Sends input of any size, waiting only while several pieces are on their way. After
  // `flush`, all of it has reached the task.
  Async<Result<>> write(std::string bytes, Clock::time_point deadline);
  Async<Result<>> flush(bool close, Clock::time_point deadline);

  Async<Result<wire::CommandInfo>> inspect();
  Async<Result<wire::CommandInfo>> kill();
  Async<Result<>> signal(int number);
  Async<Result<>> resize(wire::TerminalSize size);

 private:
  Call request_output(std::uint64_t offset, Milliseconds wait);
  Async<Result<Output>> receive_output(Call call, std::uint64_t offset, Milliseconds wait);
  Async<Result<>> await_writes(std::size_t leave, Clock::time_point deadline);

  std::shared_ptr<GuestClient> guest_;
  Activity activity_;
  std::function<void(const Output&)> observer_;
  wire::TaskId id_;
  std::int64_t made_ms_ = unix_time_ms();
  bool awaited_ = false;
  bool runs_on_ = false;
  bool has_ended_ = false;
  Call start_;
  std::optional<Result<wire::Started>> started_;
  std::optional<bool> has_started_;
  std::uint64_t offset_ = 0;
  Call read_;  // For the output at `offset_`. Asked for early, so that the guest works meanwhile.
  bool interrupted_ = false;
  std::deque<Call> writes_;
};

}  // namespace berth::broker
