#include "broker/guest_folder.hpp"

#include "base/random.hpp"
#include "broker/files.hpp"

namespace berth::broker {
namespace {

using async::wait_for;
using wire::TreeAction;

constexpr Milliseconds longest_silence = Seconds(120);
constexpr Milliseconds longest_job = std::chrono::hours(2);

// A Task, which belongs to the loop, as another thread uses it.
class Job {
 public:
  Job() = default;
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() {
    async::run_on_loop([this]() -> Async<> { co_return task_.reset(); });
  }

  Result<wire::Started> start(const std::shared_ptr<GuestClient>& guest, wire::StartTreeJob job,
                              TreeAction action) {
    job.id = random_hex(6);
    job.action = action;
    return wait_for([&] { return task_.emplace(guest, job).started(); });
  }

  // Nothing once the job has ended well.
  Result<std::string> read() {
    while (!has_ended_) {
      Output output = TRY(wait_for([this] { return task_->next(deadline()); }));
      has_ended_ = output.outcome.has_value();
      if (has_ended_) TRY(check_file_outcome(*output.outcome));
      if (!output.bytes.empty()) return std::move(output.bytes);
    }
    return "";
  }

  // Returns the job's output.
  Result<std::string> feed(const workspace::RemoteFolder::Send& send) {
    auto sent = send([this](std::string_view bytes) {
      std::string piece(bytes);
      return wait_for([&] { return task_->write(std::move(piece), deadline()); });
    });
    if (sent) sent = wait_for([this] { return task_->flush(true, deadline()); });
    // A job that stopped reading has its own story to tell.
    if (!sent && sent.error().code != Errc::input_closed) TRY(sent);
    std::string output;
    while (!has_ended_ && output.size() < kib) output += TRY(read());
    TRY(sent);
    if (!has_ended_) return fail(Errc::protocol_error, "the sandbox's guest sent an endless reply");
    return output;
  }

 private:
  [[nodiscard]] Clock::time_point deadline() const {
    return std::min(Clock::now() + longest_silence, began_ + longest_job);
  }

  std::optional<Task> task_;
  Clock::time_point began_ = Clock::now();
  bool has_ended_ = false;
};

}  // namespace

GuestFolder::GuestFolder(const std::shared_ptr<GuestClient>& guest,
                         const workspace::Binding& binding, const std::string& user)
    : guest_(guest),
      job_{.folder = binding.folder,
           .path = binding.path,
           .user = user,
           .with_ignore_files = binding.flow == workspace::Binding::Flow::commit,
           .spares_open_files = binding.flow == workspace::Binding::Flow::merge} {}

Result<GuestFolder::Was> GuestFolder::restore(const tree::Digest& held, const Send& send) {
  wire::StartTreeJob request = job_;
  request.held = held.hex();
  Job job;
  wire::FolderState state = TRY(job.start(guest_, request, TreeAction::restore)).folder;
  if (state == wire::FolderState::in_doubt) {
    for (std::string output = TRY(job.read()); !output.empty(); output = TRY(job.read())) {
      state = static_cast<wire::FolderState>(output.back());
    }
  }
  if (state == wire::FolderState::tracked) return Was::tracked;
  if (state != wire::FolderState::empty) return Was::untracked;
  TRY(job.feed(send));
  return Was::empty;
}

Result<> GuestFolder::scan(const std::optional<tree::Digest>& held, bool with_chunks,
                           const Receive& receive) {
  wire::StartTreeJob request = job_;
  request.held = held ? held->hex() : "";
  request.with_chunks = with_chunks;
  Job job;
  TRY(job.start(guest_, request, TreeAction::scan));
  return receive([&] { return job.read(); });
}

Result<std::uint64_t> GuestFolder::update(const Send& send) {
  Job job;
  TRY(job.start(guest_, job_, TreeAction::update));
  return TRY(wire::decode<wire::Updated>(TRY(job.feed(send)))).kept;
}

}  // namespace berth::broker
