#pragma once

#include <linux/filter.h>

#include <vector>

#include "base/error.hpp"

namespace berth::launcher {

// Whether a process may make user, mount and UTS namespaces, and mount within them.
enum class Nesting : std::uint8_t { denied, allowed };

// The system calls that a sandbox may make. Compiled once, and loaded into each.
class SeccompFilter {
 public:
  // With `allow_clone3`, the guest takes that call away from the workload itself.
  static SeccompFilter compile(bool allow_clone3, Nesting nesting = Nesting::denied);

  // Needs CAP_SYS_ADMIN, or no-new-privileges.
  Result<> load() const;

 private:
  std::vector<sock_filter> program_;
};

}  // namespace berth::launcher
