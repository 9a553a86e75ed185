#pragma once

#include <linux/filter.h>

#include <vector>

#include "base/error.hpp"

namespace berth::launcher {

// The system calls that a sandbox may make. Compiled once, and loaded into each.
class SeccompFilter {
 public:
  // With `allow_clone3`, the guest takes that call away from the workload itself.
  static Result<SeccompFilter> compile(bool allow_clone3);

  // Needs CAP_SYS_ADMIN, or no-new-privileges.
  Result<> load() const;

 private:
  std::vector<sock_filter> program_;
};

}  // namespace berth::launcher
