#include "guest/server.hpp"

#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/text.hpp"
#include "guest/file_jobs.hpp"
#include "guest/pod.hpp"
#include "guest/tree_jobs.hpp"

namespace berth::guest {
namespace {

constexpr std::size_t max_live_tasks = 512;
constexpr std::size_t max_ended_commands = 256;
constexpr std::size_t max_ended_log_bytes = 64 * mib;
constexpr std::size_t max_label_size = 512;
constexpr std::size_t max_request_elements = 1'000'000;

std::string label_of(const wire::StartCommand& command) {
  if (!command.label.empty()) return command.label.substr(0, max_label_size);
  if (command.argv.empty()) return command.script.value_or("(shell)").substr(0, max_label_size);
  return join(command.argv, " ").substr(0, max_label_size);
}

Result<UniqueFd> catch_signals(bool is_in_pod) {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGCHLD);
  // The kernel drops signals that PID 1 has not asked for, so the workload cannot send it any.
  if (::getpid() != 1 || is_in_pod) ::sigaddset(&signals, SIGTERM);
  if (is_in_pod) ::sigaddset(&signals, leave_signal);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return own(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "catch signals");
}

}  // namespace

Server::Server(const Options& options, std::string secret)
    : options_(options),
      link_(options, std::move(secret),
            {.on_connect = [this](const wire::Hello& hello) { on_connect(hello); },
             .on_request =
                 [this](wire::Frame frame, WaitingBytes& more_data) {
                   on_request(std::move(frame), more_data);
                 }}) {}

Result<> Server::run() {
  const UniqueFd signals = TRY(catch_signals(options_.is_in_pod()));
  bool has_prepared = false;
  while (!is_terminated_ || !may_leave_) {
    PollSet set;
    for (Task& task : tasks_) task.watch(set);
    tunnels_.watch(set);
    gateway_.watch(set);
    set.watch(signals.get(), POLLIN, [&] { on_signal(signals.get()); });
    link_.watch(set);  // Last, because a request can remove a task that has handlers in this set.
    set.wait();

    const auto now = Clock::now();
    for (Task& task : tasks_) task.advance(now);
    link_.flush();
    // While the broker reads the welcome, and not before it.
    if (!session_.empty() && tasks_.empty() && !std::exchange(has_prepared, true))
      supervisors_.prepare();
    forget_finished();
  }
  while (signal_tree({.root = ::getpid()}, {SIGKILL})) {
    ::wait(nullptr);
    while (::waitpid(-1, nullptr, WNOHANG) > 0) {
    }
  }
  return {};
}

void Server::on_signal(int signals) {
  signalfd_siginfo signal{};
  ignore(::read(signals, &signal, sizeof signal));
  // An evicted pod runs on while the broker saves it. Only a sender outside the pod has no pid.
  if (signal.ssi_signo == SIGTERM && (!options_.is_in_pod() || signal.ssi_pid == 0))
    is_terminated_ = true;
  if (signal.ssi_signo == leave_signal) may_leave_ = true;

  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;) {
    for (Task& task : tasks_) {
      if (task.on_child_changed(pid, status)) break;
    }
    supervisors_.on_child_changed(pid, status);
  }
  for (Task& task : tasks_) task.look_for_orphans();
}

void Server::forget_finished() {
  std::erase_if(tasks_, [](const Task& task) { return task.released() && task.idle(); });
}

void Server::on_connect(const wire::Hello& hello) {
  const bool same_session = hello.session == session_;
  if (!same_session) last_request_ = 0;
  session_ = hello.session;
  for (Task& task : tasks_) task.on_reconnect(same_session);
  tunnels_.hang_up_all();
  gateway_.forget_request();
}

void Server::on_request(wire::Frame frame, WaitingBytes& more_data) {
  Request request{frame.request, frame.request <= last_request_, std::move(frame.data), more_data};
  last_request_ = std::max(last_request_, frame.request);
  const auto handled = [&]() -> Result<> {
    switch (frame.type) {
      case wire::Type::start_command: return dispatch<wire::StartCommand>(request, frame.message);
      case wire::Type::start_file_job: return dispatch<wire::StartFileJob>(request, frame.message);
      case wire::Type::start_tree_job: return dispatch<wire::StartTreeJob>(request, frame.message);
      case wire::Type::read: return dispatch<wire::Read>(request, frame.message);
      case wire::Type::write: return dispatch<wire::Write>(request, frame.message);
      case wire::Type::signal: return dispatch<wire::Signal>(request, frame.message);
      case wire::Type::resize: return dispatch<wire::Resize>(request, frame.message);
      case wire::Type::kill: return dispatch<wire::Kill>(request, frame.message);
      case wire::Type::release: return dispatch<wire::Release>(request, frame.message);
      case wire::Type::inspect: return dispatch<wire::Inspect>(request, frame.message);
      case wire::Type::list: return dispatch<wire::List>(request, frame.message);
      case wire::Type::heartbeat: link_.reply(request.id, wire::Done{}); return {};
      case wire::Type::measure: link_.reply(request.id, usage_below(::getpid())); return {};
      case wire::Type::open_gateway: return dispatch<wire::OpenGateway>(request, frame.message);
      case wire::Type::accept: gateway_.accept(request.id); return {};
      case wire::Type::answer: return dispatch<wire::Answer>(request, frame.message);
      case wire::Type::dial: return dispatch<wire::Dial>(request, frame.message);
      case wire::Type::receive: return dispatch<wire::Receive>(request, frame.message);
      case wire::Type::send: return dispatch<wire::Send>(request, frame.message);
      case wire::Type::hang_up: return dispatch<wire::HangUp>(request, frame.message);
      default:
        return fail(Errc::unsupported,
                    "this sandbox was started by an older berth, which lacks this call; create a "
                    "new sandbox");
    }
  }();
  if (!handled) link_.refuse(frame.request, handled.error());
}

template <typename Message>
Result<> Server::dispatch(Request& request, std::string_view message) {
  return handle(request, TRY(wire::decode<Message>(message, max_request_elements)));
}

Result<Task*> Server::find(const wire::TaskId& id) {
  for (Task& task : tasks_) {
    if (task.spec().id == id) return &task;
  }
  return fail(Errc::process_not_found,
              "the sandbox has no command {}; `berth ps` lists those it remembers", quote(id));
}

Result<> Server::start(const Request& request, TaskSpec spec,
                       const std::function<Result<Helper>()>& start_helper) {
  if (const auto known = find(spec.id)) {
    if ((*known)->spec().fingerprint != spec.fingerprint) {
      return fail(Errc::conflict,
                  "this Idempotency-Key was used for another command; use a new key");
    }
    (*known)->await_start(request.id);
    return {};
  }
  if (request.repeated) {
    return fail(Errc::busy, "the sandbox refused this, and the reason was lost; try again");
  }
  trim_history();
  const auto live = std::ranges::count_if(tasks_, [](const Task& task) { return !task.idle(); });
  if (spec.is_workload && std::cmp_greater_equal(live, max_live_tasks)) {
    return fail(Errc::busy,
                "the sandbox has its limit of {} commands and file calls under way; wait for some, "
                "or end them with `berth kill`",
                max_live_tasks);
  }
  spec.sequence = ++tasks_started_;
  tasks_.emplace_back(link_, oom_kills_, std::move(spec), TRY(start_helper()))
      .await_start(request.id);
  return {};
}

// Only a new start makes room. Requests are resent in order, so a resent start always finds its
// task.
void Server::trim_history() {
  std::size_t commands = 0;
  std::size_t bytes = 0;
  for (auto task = tasks_.end(); task != tasks_.begin();) {
    --task;
    if (!task->idle() || task->spec().awaited) continue;
    bytes += task->log_size();
    if (++commands > max_ended_commands || bytes > max_ended_log_bytes) task = tasks_.erase(task);
  }
}

Result<> Server::handle(Request& request, const wire::StartCommand& command) {
  TaskSpec spec{.id = command.id,
                .is_command = true,
                .awaited = command.awaited,
                .label = label_of(command),
                .fingerprint = command.fingerprint,
                .memo = command.memo};
  if (command.timeout_ms > 0) spec.timeout = Milliseconds(command.timeout_ms);
  return start(request, std::move(spec), [&] { return supervisors_.start(command); });
}

Result<> Server::handle(Request& request, const wire::StartFileJob& job) {
  TaskSpec spec{.id = job.id};
  // The worker cannot watch the clock itself, since one line can keep a pattern busy for hours.
  if (job.action == wire::FileAction::glob || job.action == wire::FileAction::grep)
    spec.timeout = Seconds(wire::max_search_seconds);
  return start(request, std::move(spec), [&] { return start_file_worker(options_, job); });
}

Result<> Server::handle(Request& request, const wire::StartTreeJob& job) {
  return start(request, {.id = job.id, .is_workload = false},
               [&] { return start_tree_worker(options_, job); });
}

Result<> Server::handle(Request& request, const wire::Read& read) {
  TRY(find(read.id))->read(request.id, read);
  return {};
}

Result<> Server::handle(Request& request, const wire::Write& write) {
  InputQueue& input = TRY(find(write.id))->input();
  if (request.repeated) {
    input.repeat(request.id);
  } else if (write.offset && *write.offset < input.accepted()) {
    link_.reply(request.id, wire::Done{});
  } else {
    input.push(request.id, std::move(request.data), request.more_data, write.close);
  }
  return {};
}

Result<> Server::handle(Request& request, const wire::Signal& signal) {
  Task* task = TRY(find(signal.id));
  if (!request.repeated) task->signal(signal.number);
  link_.reply(request.id, wire::Done{});
  return {};
}

Result<> Server::handle(Request& request, const wire::Resize& resize) {
  TRY(TRY(find(resize.id))->resize(resize.size));
  link_.reply(request.id, wire::Done{});
  return {};
}

Result<> Server::handle(Request& request, const wire::Kill& kill) {
  TRY(find(kill.id))->kill(request.id);
  return {};
}

Result<> Server::handle(Request& request, const wire::Release& release) {
  if (const auto task = find(release.id))
    release.runs_on ? (*task)->stop_awaiting() : (*task)->release();
  link_.reply(request.id, wire::Done{});
  return {};
}

Result<> Server::handle(Request& request, const wire::Inspect& inspect) {
  const Task* task = TRY(find(inspect.id));
  wire::CommandInfo info = task->info();
  info.memo = task->spec().memo;
  link_.reply(request.id, info);
  return {};
}

Result<> Server::handle(Request& request, const wire::List& /*list*/) {
  wire::CommandList list;
  for (const Task& task : tasks_) {
    const bool is_at_work = task.spec().is_workload && !task.idle();
    list.is_busy = list.is_busy || is_at_work;
    if (is_at_work && !task.spec().is_command && task.info().has_processes)
      list.file_jobs.push_back(task.spec().id);
    list.is_starting = list.is_starting || (is_at_work && !task.has_started());
    const bool over = task.spec().awaited && task.idle();
    if (task.spec().is_command && task.has_started() && !over) list.commands.push_back(task.info());
  }
  link_.reply(request.id, list);
  return {};
}

Result<> Server::handle(Request& request, const wire::OpenGateway& open) {
  TRY(gateway_.open(open.reach));
  link_.reply(request.id, wire::Done{});
  return {};
}

Result<> Server::handle(Request& request, const wire::Answer& answer) {
  gateway_.answer(answer);
  link_.reply(request.id, wire::Done{});
  return {};
}

Result<> Server::handle(Request& request, const wire::Dial& dial) {
  return tunnels_.dial(request.id, dial);
}

Result<> Server::handle(Request& request, const wire::Receive& receive) {
  return tunnels_.receive(request.id, receive);
}

Result<> Server::handle(Request& request, const wire::Send& send) {
  return tunnels_.send(request.id, send.tunnel, std::move(request.data), request.more_data);
}

Result<> Server::handle(Request& request, const wire::HangUp& hang_up) {
  tunnels_.hang_up(hang_up.tunnel);
  link_.reply(request.id, wire::Done{});
  return {};
}

}  // namespace berth::guest
