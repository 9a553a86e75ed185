#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "async/async.hpp"
#include "base/fd.hpp"
#include "launcher/protocol.hpp"

namespace berth::provider {

// berthd's end of the launcher.
class LauncherClient {
 public:
  LauncherClient(std::string folder, std::string cgroup);

  // Starts a launcher unless one is running. Once berthd has given up root it cannot start another.
  Result<> ensure_running();

  // The launcher exits, and the next call starts another, which looks at the host afresh.
  void dismiss();

  // Counts the launchers that have been started.
  [[nodiscard]] int generation() const { return generation_; }

  Async<Result<launcher::Reply>> call(const launcher::Request& request, std::vector<int> fds = {});

 private:
  std::string folder_;
  std::string cgroup_;
  uid_t original_user_;
  UniqueFd requests_;
  int generation_ = 0;
};

}  // namespace berth::provider
