#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/units.hpp"

namespace berth::provider {

// A machine with a disk limit writes to a file system of its own, which can keep gigabytes in
// memory before the host's hears of them. This adds those up, from sysfs, without privilege.
class WriteBacklog {
 public:
  // Takes up those of the machines that have a disk mounted now.
  void watch(const std::function<bool(const std::string& id)>& is_wanted);
  void forget(const std::string& id);

  std::uint64_t bytes();

 private:
  std::map<std::string, std::string> devices_;  // By the machine's id.
  std::uint64_t bytes_ = 0;
  Clock::time_point stale_at_;
};

}  // namespace berth::provider
