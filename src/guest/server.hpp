#pragma once

#include <list>
#include <string>

#include "guest/gateway.hpp"
#include "guest/link.hpp"
#include "guest/options.hpp"
#include "guest/supervisors.hpp"
#include "guest/task.hpp"

namespace berth::guest {

// The guest's one loop: it takes the broker's requests, keeps the tasks, and reaps children. It
// never blocks on anything but the loop's own poll.
class Server {
 public:
  Server(const Options& options, std::string secret);

  // Returns after SIGTERM, once every descendant is gone. As PID 1 it never does, except in a pod
  // that has had the `leave` errand too.
  Result<> run();

 private:
  struct Request {
    wire::RequestId id;
    bool repeated;  // It was received before, on a connection that has since dropped.
    std::string data;
    WaitingBytes& more_data;
  };

  void on_connect(const wire::Hello& hello);
  void on_request(wire::Frame frame, WaitingBytes& more_data);
  void on_signal(int signals);
  void forget_finished();

  template <typename Message>
  Result<> dispatch(Request& request, std::string_view message);

  Result<> handle(Request& request, const wire::StartCommand& command);
  Result<> handle(Request& request, const wire::StartFileJob& job);
  Result<> handle(Request& request, const wire::StartTreeJob& job);
  Result<> handle(Request& request, const wire::Read& read);
  Result<> handle(Request& request, const wire::Write& write);
  Result<> handle(Request& request, const wire::Signal& signal);
  Result<> handle(Request& request, const wire::Resize& resize);
  Result<> handle(Request& request, const wire::Kill& kill);
  Result<> handle(Request& request, const wire::Release& release);
  Result<> handle(Request& request, const wire::Inspect& inspect);
  Result<> handle(Request& request, const wire::List& list);
  Result<> handle(Request& request, const wire::OpenGateway& open);
  Result<> handle(Request& request, const wire::Answer& answer);
  Result<> handle(Request& request, const wire::Dial& dial);
  Result<> handle(Request& request, const wire::Receive& receive);
  Result<> handle(Request& request, const wire::Send& send);
  Result<> handle(Request& request, const wire::HangUp& hang_up);

  Result<> start(const Request& request, TaskSpec spec,
                 const std::function<Result<Helper>()>& start_helper);
  void trim_history();
  Result<Task*> find(const wire::TaskId& id);

  const Options& options_;
  OomLedger oom_kills_{options_};
  Supervisors supervisors_{options_};
  Link link_;
  Tunnels tunnels_{link_};
  Gateway gateway_{link_, tunnels_, options_};
  std::list<Task> tasks_;  // Oldest first.
  std::uint64_t tasks_started_ = 0;
  std::string session_;
  wire::RequestId last_request_ = 0;
  bool is_terminated_ = false;
  bool may_leave_ = !options_.is_in_pod();
};

}  // namespace berth::guest
