#pragma once

#include <sys/stat.h>

#include <atomic>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace berth::tree {

// Most of a scan that finds little changed goes in stat(2). In a large folder another thread makes
// those calls, from the last name backwards, until it meets the scan coming forwards.
class Lookahead {
 public:
  // Both must outlive this.
  Lookahead(int dir, std::span<const std::string> names);

  // Call once for each name, in order. Null if its status has not been taken.
  const struct stat* next();

 private:
  std::size_t count_;
  std::vector<struct stat> statuses_;  // From the last name backwards.
  std::atomic<std::size_t> taken_{0};
  std::atomic<std::size_t> asked_{0};
  std::jthread thread_;
};

}  // namespace berth::tree
