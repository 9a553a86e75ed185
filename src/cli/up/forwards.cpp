#include "cli/up/forwards.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/files.hpp"
#include "base/process.hpp"
#include "cli/broker.hpp"
#include "wire/codec.hpp"

namespace berth::cli::up {
namespace {

struct Running {
  std::vector<ProcessIdentity> processes;
};

std::vector<ProcessIdentity> started_for(const std::string& folder) {
  const std::string record = read_file(AT_FDCWD, folder + "/forwards").value_or("");
  return wire::decode<Running>(record).value_or(Running{}).processes;
}

}  // namespace

bool Forwards::are_running() const {
  return std::ranges::any_of(started_for(folder_), is_running);
}

Result<> Forwards::claim(std::span<const PortPair> ports) {
  for (const ProcessIdentity& identity : started_for(folder_)) {
    const auto process = PidFd::reattach(identity);
    if (process && process->signal(SIGKILL)) ignore(process->wait(Seconds(10)));
  }
  for (const PortPair& pair : ports)
    claims_.push_back({pair.inside, TRY(pair.listen("127.0.0.1"))});
  return {};
}

Result<> Forwards::start(const std::string& sandbox) {
  const auto null = TRY(open_at(AT_FDCWD, "/dev/null", O_WRONLY));
  Running running;
  for (const Claim& claim : claims_) {
    std::vector<std::string> argv = TRY(Broker::own_command());
    argv.insert(argv.end(), {"port", sandbox, std::to_string(claim.inside), "--until-stopped",
                             "--stdin-socket"});
    const std::array fds{claim.listener.socket.get(), null.get(), null.get()};
    running.processes.push_back(TRY(identify(TRY(spawn(argv, own_environment(), fds)))));
  }
  TRY(make_directories(AT_FDCWD, folder_, 0700));
  return write_file(AT_FDCWD, folder_ + "/forwards", wire::encode(running), 0600);
}

}  // namespace berth::cli::up
